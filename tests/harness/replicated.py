"""A primary with a replica, and Sentinels that watch them."""

import shutil
from contextlib import ExitStack, suppress

import redis

from flow_assembler import Client, Settings
from tests.harness.processes import LocalProcess, eventually, free_port
from tests.harness.servers import RedisServer
from worker.local.private_redis import server_program

SERVICE = "flows"


def start_node(stack, folder, *options):
    return stack.enter_context(RedisServer(folder, "--repl-diskless-sync-delay", "0", *options))


def follow(replica, primary):
    """Returns when the replica confirms writes."""
    replica.redis.replicaof("127.0.0.1", primary.port)
    await_replica(primary)


def await_replica(primary):
    def confirms():
        with suppress(redis.RedisError):
            probe = primary.redis.pipeline(transaction=False).set("probe", "", ex=60).wait(1, 100).info("replication")
            _, copies, info = probe.execute()
            return copies and info["slave0"]["offset"]

    eventually(confirms)


class Sentinel(LocalProcess):
    def __init__(self, folder, primary, quorum, down_after_ms, lines=()):
        self.port = free_port()
        super().__init__([server_program(), "sentinel.conf", "--sentinel"], folder, name="sentinel")
        configuration = [
            "bind 127.0.0.1",
            f"port {self.port}",
            f"sentinel monitor {SERVICE} 127.0.0.1 {primary.port} {quorum}",
            f"sentinel down-after-milliseconds {SERVICE} {down_after_ms}",
            f"sentinel failover-timeout {SERVICE} 5000",
            *(line.format(port=self.port) for line in lines),
        ]
        (self.folder / "sentinel.conf").write_text("\n".join(configuration))
        self.redis = redis.Redis("127.0.0.1", self.port, decode_responses=True, protocol=2)

    def ready(self):
        return "+monitor" in self.logs_since_launch()

    def view(self):
        return self.redis.sentinel_master(SERVICE)


class Watched(ExitStack):
    """Nodes, any of which may be the primary."""

    def __init__(self, folder, *options, nodes=2, sentinels=1, down_after_ms=1000):
        super().__init__()
        with ExitStack() as stack:
            self.nodes = [start_node(stack, folder / f"node{number}", *options) for number in range(nodes)]
            for replica in self.nodes[1:]:
                follow(replica, self.nodes[0])
            self.sentinels = [
                stack.enter_context(Sentinel(folder / f"s{number}", self.nodes[0], sentinels // 2 + 1, down_after_ms))
                for number in range(sentinels)
            ]
            self.await_health()
            self.push(stack.pop_all())
        self.url = f"redis+sentinel://{','.join(f'127.0.0.1:{each.port}' for each in self.sentinels)}/{SERVICE}"

    @property
    def primary(self):
        """As the Sentinel that knows most has it."""
        views = [each.view() for each in self.sentinels]
        newest = max(views, key=lambda view: (view["config-epoch"], "failover_in_progress" not in view["flags"]))
        return next(node for node in self.nodes if node.port == newest["port"])

    def client(self, **settings):
        return Client(settings=Settings(redis_url=self.url, **settings))

    def await_health(self):
        """Until each Sentinel knows the others and a replica that it could promote."""

        def is_prepared(sentinel):
            replicas = sentinel.redis.sentinel_slaves(SERVICE)
            is_fit = any(each["flags"] == "slave" and each["master-link-status"] == "ok" for each in replicas)
            return is_fit and sentinel.view()["num-other-sentinels"] == len(self.sentinels) - 1

        await_replica(self.primary)
        eventually(lambda: all(map(is_prepared, self.sentinels)))

    def await_promotion(self, former):
        eventually(lambda: self.primary is not former, 120, 0.02)
        return self.primary

    def replace(self, node):
        """Starts a node that was killed as a replica, with an empty disk."""
        shutil.rmtree(node.folder / "appendonlydir", ignore_errors=True)
        (node.folder / "dump.rdb").unlink(missing_ok=True)
        command = node.command
        node.command = [*command, "--replicaof", "127.0.0.1", self.primary.port]
        node.start()
        node.command = command
        self.await_health()
