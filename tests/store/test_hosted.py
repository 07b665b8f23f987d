"""Redis as services offer it: with an ACL, in cluster mode, without some commands, and with a read-only replica."""

import json
import re
from contextlib import ExitStack

import pytest

from flow_assembler import Client, RedisRefusedError
from flow_assembler.store.redis import server as server_facts
from tests.docs.test_manual import DOCS, blocks
from tests.harness import commands
from tests.harness.processes import BIN, ROOT, eventually, free_port
from tests.harness.replicated import await_replica, follow, start_node
from tests.harness.servers import PREFIX, LightWorker, Worker, ended
from tests.store.conftest import Stage
from tests.store.test_redis_faults import with_tls
from tests.support.builder import chain
from worker.cli.app import _SUMMARIES

FLOWS = ROOT / "examples/flows"
TAGGED = f"{{{PREFIX}}}"


def limited_user(server):
    """The URL of the user that the manual's line makes."""
    (line,) = re.findall(r"^ACL SETUSER .*", (DOCS / "operate/redis.md").read_text(), re.MULTILINE)
    server.redis.execute_command(*line.split())
    return server.url.replace("//", "//flow-assembler:PASSWORD@")


def use_everything(server, url, tmp_path, fork_server, prefix=PREFIX):
    """A worker, each call of the client, and each command."""
    used = {"worker"}

    def command(*arguments, status=0):
        used.add(arguments[0])
        done = commands.call(*arguments, redis_url=url, prefix=prefix)
        assert done.returncode == status, (arguments, done.stdout, done.stderr)
        return done.stdout

    client = Client(url, settings=server.client(prefix=prefix, max_deliveries=1).settings)
    failed = Stage(server, prefix).ended("failed").job_id
    cancelled = client.submit(chain(), flow_id="cancelled")
    assert cancelled in command("jobs", "--json")
    command("cancel", cancelled)
    lost = client.submit(chain(4), flow_id="lost")
    with LightWorker(tmp_path, url, fork_server, prefix=prefix, max_deliveries=1) as worker:
        assert client.wait(lost, 120).status == "assembled"
        (retried,) = map(json.loads, command("retry", failed, "--json").splitlines())
        assert client.wait(retried["new_job_id"], 120).status == "rejected"
        event, large = ended(client, chain(), flow_id="flow"), ended(client, chain(120))
        assert event.status == large.status == "assembled"
        assert client.latest("flow") == event
        assert client.assemble(chain()).graph == client.get(event.flow_hash).graph
        run = client.submit(flow_id="flow", reason="run", request={"input": 1})
        assert (client.wait(run, 120).status, client.request(run)) == ("assembled", {"input": 1})
        for delivery in client.results("scheduler", timeout=0.1):
            assert delivery.extend()
            delivery.ack()
        client.drop_request(run)
        assert list(client.results("careless", timeout=0.1, claim_after=0))
        eventually(lambda: list(client.results("careless", timeout=0.1, claim_after=0)) == [])

        command("assemble", FLOWS / "greeting.json")
        command("assemble", FLOWS / "broken.json", status=1)
        command("warm", FLOWS / "loop.json")
        command("check", "--no-instantiate", FLOWS / "loop.json")
        command("fix", tmp_path / "absent.json", status=1)
        command("show", "flow")
        assert event.job_id in command("results", "--json")
        assert '"flow"' in command("flows", "--all-tenants", "--json")
        assert len(json.loads(command("status", "--json"))["workers"]) == 1
        assert "careless" in command("dead-letters")
        command("dead-letters", "--replay")
        for kind, name in (("flow", large.flow_hash), ("flow", "flow"), ("group", "careless"), ("tenant", "default")):
            command("drop", kind, name)
        assert client.latest("lost") is None
    assert not any(map(worker.records, ("redis_lost", "job_deferred", "job_raised", "upkeep_raised")))
    assert worker.process.returncode == 0
    assert used == set(_SUMMARIES)
    assert {key.partition(":")[0] for key in server.redis.scan_iter()} <= {prefix, "probe"}


def test_the_manual_s_acl_user_can_do_everything(tmp_path, shared_fork_server):
    with ExitStack() as stack:
        server, replica = (start_node(stack, tmp_path / name) for name in ("primary", "replica"))
        follow(replica, server)
        use_everything(server, limited_user(server), tmp_path, shared_fork_server)
        assert server.redis.acl_log() == []


def test_the_manual_s_acl_user_may_run_each_command_that_the_code_names(server):
    """This reaches the plugin's commands too, and those of rare paths."""
    limited_user(server)
    store = ROOT / "flow_assembler/store"
    source = "".join(path.read_text() for path in [*store.rglob("*.py"), *store.rglob("*.lua")])
    known = {name.upper(): facts for name, facts in server.redis.command().items()}
    named = {name for name in re.findall(r"""['"]([A-Z]{3,})['"]""", source) if name in known}
    named -= {name for name in named if known[name]["subcommands"]}  # The test above covers these.
    named -= {"READONLY"}  # Here it is an error's code.
    assert len(named) > 40
    answers = {}
    for name in named:
        arguments = [f"{PREFIX}:key"] * (abs(known[name]["arity"]) - 1)
        answers[name] = server.redis.execute_command("ACL", "DRYRUN", "flow-assembler", name, *arguments)
    assert {name: answer for name, answer in answers.items() if "permissions" in str(answer)} == {}
    for forbidden in (["GET", "other:key"], ["FLUSHALL"], ["CONFIG", "GET", "dir"], ["FUNCTION", "FLUSH"]):
        assert "permissions" in server.redis.execute_command("ACL", "DRYRUN", "flow-assembler", *forbidden)


def test_a_worker_that_may_not_read_its_queues_exits_with_an_error(server, start_worker):
    worker = start_worker()
    server.redis.execute_command("ACL", "SETUSER", "default", "-brpop")
    assert worker.process.wait(60) == 3
    assert "brpop" in worker.records("worker_refused")[0]["message"]


def cluster(stack, tmp_path, *slots):
    """A node for each range of slots. None makes a replica of the first."""
    nodes = []
    for number, served in enumerate(slots):
        bus = free_port()
        options = f"--cluster-enabled yes --cluster-port {bus} --cluster-announce-ip 127.0.0.1"
        nodes.append(node := start_node(stack, tmp_path / f"node{number}", *options.split()))
        if served:
            node.redis.execute_command("CLUSTER", "ADDSLOTSRANGE", *served)
        nodes[0].redis.execute_command("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
    for node, served in zip(nodes, slots, strict=True):
        eventually(lambda node=node: "cluster_state:ok" in node.redis.execute_command("CLUSTER", "INFO"))
        if not served:
            node.redis.execute_command("CLUSTER", "REPLICATE", nodes[0].redis.execute_command("CLUSTER", "MYID"))
            await_replica(nodes[0])
    return nodes


def test_one_shard_in_cluster_mode_needs_a_hash_tag(tmp_path):
    with ExitStack() as stack:
        (server,) = cluster(stack, tmp_path, (0, 16383))
        with pytest.raises(RedisRefusedError, match=re.escape(f"FLOW_ASSEMBLER_PREFIX={TAGGED}")):
            server.client().submit(chain())
        stage = Stage(server, TAGGED)
        assert stage.ended(flow_id="flow") == stage.client.latest("flow")


@pytest.mark.long
def test_one_shard_in_cluster_mode_can_do_everything(tmp_path, shared_fork_server):
    with ExitStack() as stack:
        primary, replica = cluster(stack, tmp_path, (0, 16383), None)
        for node in (primary, replica):
            url = limited_user(node)
            node.redis.execute_command("ACL", "SETUSER", "flow-assembler", "resetkeys", f"~{TAGGED}:*")
        # A service's one name may lead to any node.
        use_everything(primary, url, tmp_path, shared_fork_server, TAGGED)

        raw = next(block for block in blocks(DOCS / "reference/protocol.md", "python") if "submit-script" in block)
        raw = raw.replace(f'f"{PREFIX}', f'f"{{{TAGGED}}}').replace(f'"{PREFIX}', f'"{TAGGED}')
        raw = raw.replace("examples/flows", str(FLOWS))
        with LightWorker(tmp_path, primary.url, shared_fork_server, prefix=TAGGED):
            assert commands.run("-c", raw, program=BIN / "python", redis_url=primary.url).returncode == 0
            ended(primary.client(prefix=TAGGED), chain(), notify=("task", "queue", f"{TAGGED}-scheduler:"))
        assert primary.redis.llen(f"{TAGGED}-scheduler:queue") == 1


def test_several_shards_are_refused_by_whichever_is_asked(tmp_path):
    with ExitStack() as stack:
        for node in cluster(stack, tmp_path, (0, 8000), (8001, 16383)):
            with pytest.raises(RedisRefusedError, match="2 shards"):
                node.client(prefix=TAGGED).submit(chain())
        done = commands.run("worker", redis_url=node.url, prefix=TAGGED)
        assert (done.returncode, "2 shards" in done.stderr) == (3, True)


@pytest.mark.parametrize("missing", ["", "CONFIG MEMORY"])
def test_status_and_flows_work_on_a_replica_and_without_some_commands(tmp_path, missing):
    options = [part for name in missing.split() for part in ("--rename-command", name, "")]
    with ExitStack() as stack:
        primary, replica = (start_node(stack, tmp_path / name, *options) for name in ("primary", "replica"))
        follow(replica, primary)
        stage = Stage(primary)
        stage.ended(flow_id="flow")
        stage.client.submit(b"{}")
        next(stage.client.results("group"))
        await_replica(primary)
        for node in (primary, replica):
            given = {"redis_url": node.url, "prefix": stage.prefix}
            done = commands.call("status", "--json", **given)
            assert done.returncode == 0, done.stderr
            shown = json.loads(done.stdout)
            assert (shown["cache"]["pointers"], sum(queue["depth"] for queue in shown["queues"])) == (1, 1)
            assert shown["cache"]["bytes"] > 0
            assert "group" in commands.call("status", **given).stdout
            assert [len(commands.lines(commands.call(name, "--json", **given))) for name in ("flows", "jobs")] == [1, 1]


def test_status_works_without_info(server):
    server.redis.execute_command("ACL", "SETUSER", "default", "-info")
    stage = Stage(server)
    stage.ended(flow_id="flow")
    done = commands.call("status", redis_url=server.url, prefix=stage.prefix)
    assert (done.returncode, "INFO is forbidden" in done.stdout) == (0, True)


def test_ssl_cert_reqs_is_taken_as_celery_spells_it(tmp_path):
    with with_tls(tmp_path) as server:
        untrusted = server.url.partition("?")[0]
        assert Client(f"{server.url}&ssl_cert_reqs=CERT_REQUIRED").submit(chain())
        assert Client(f"{untrusted}?ssl_cert_reqs=CERT_NONE").submit(chain())
        with pytest.raises(RedisRefusedError, match="not trusted"):
            Client(f"{untrusted}?ssl_cert_reqs=CERT_REQUIRED").submit(chain())


@pytest.mark.long
def test_celery_s_broker_flag_is_obeyed(server, tmp_path):
    command = [BIN / "celery", "-A", "worker", "-b", server.url, "worker"]
    with Worker(tmp_path, f"unix://{tmp_path}/nothing.sock", command=command):
        assert ended(server.client(), chain()).status == "assembled"


def test_celery_s_broker_flag_is_refused_if_it_names_no_redis():
    done = commands.run("-A", "worker", "-b", "memory://:s3cret@/", "worker", program=BIN / "celery")
    assert (done.returncode, "must be redis://" in done.stderr, "s3cret" in done.stderr) == (2, True, False)


def test_redis_6_is_refused_by_the_version_that_it_states(stage):
    check = server_facts.check(stage.settings)
    next(check)
    with pytest.raises(RedisRefusedError, match="too old"):
        check.send([b"# Server\r\nredis_version:6.2.14\r\n"])
