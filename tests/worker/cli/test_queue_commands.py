"""`assemble`, `warm`, `results` and `worker`."""

import zipfile

import pytest
from redis import Redis

from flow_assembler import Settings, flow_hash
from flow_assembler.store.redis.address import private_socket
from tests.harness.commands import lines, run, write
from tests.harness.processes import BIN, ROOT, LocalProcess, environment, eventually, free_port, is_gone
from tests.harness.servers import Worker, ended
from tests.support.builder import chain
from worker.local.private_redis import private_redis

FLOWS = ROOT / "examples" / "flows"


@pytest.mark.long
def test_the_private_redis_keeps_its_cache_between_commands(tmp_path):
    first, second = (run("assemble", FLOWS, "--json", state_dir=tmp_path) for _ in range(2))
    assert [line["status"] for line in lines(first)] == ["rejected", "assembled", "assembled", "assembled"]
    assert [{line["cached"] for line in lines(done)} for done in (first, second)] == [{False}, {True}]
    assert len(lines(run("results", "--json", state_dir=tmp_path))) == 8
    assert (tmp_path / "redis").stat().st_mode & 0o077 == 0
    assert not (tmp_path / "redis" / "redis.sock").exists()


@pytest.mark.parametrize("command", [["flow-assembler", "worker"], ["celery", "-A", "worker", "worker"]])
def test_commands_find_a_workers_private_redis_which_ends_with_it(tmp_path, command):
    with Worker(tmp_path, "", command=[BIN / command[0], *command[1:]]) as worker:
        assert run("assemble", FLOWS / "group.json", state_dir=tmp_path).returncode == 0
        eventually(lambda: worker.records("job_ended"))
        family = worker.family()
        assert any(process.name().endswith("-server") for process in family)
        worker.kill()
        eventually(lambda: all(map(is_gone, family)), 15)


@pytest.mark.long
def test_a_worker_waits_quietly_while_the_private_redis_loads(tmp_path):
    settings = Settings(state_dir=tmp_path)
    with private_redis(settings), Redis(unix_socket_path=str(private_socket(settings))) as redis:
        redis.eval("for n = 1, 500000 do redis.call('SET', 'filler', n) end", 0)
    with Worker(tmp_path, "", concurency=1) as worker:  # Misspelt on purpose.
        eventually(lambda: worker.records("worker_ready"))
        assert worker.records("redis_lost") == []
        assert len(worker.records("unknown_setting")) == 1


def test_with_no_redis_server_assemble_says_so_and_checks(tmp_path):
    done = run("assemble", FLOWS / "greeting.json", state_dir=tmp_path, env={"PATH": str(tmp_path)})
    assert done.returncode == 0
    assert "No Redis server is installed" in done.stderr
    assert done.stdout.startswith("assembled")


@pytest.mark.long
def test_no_redis_or_no_worker_exits_with_3(server, start_worker):
    no_redis = run("assemble", FLOWS, redis_url=f"redis://127.0.0.1:{free_port()}")
    no_worker = run("assemble", FLOWS / "loop.json", redis_url=server.url)
    assert (no_redis.returncode, no_worker.returncode) == (3, 3)
    assert "does not answer" in no_redis.stderr
    assert "No worker serves" in no_worker.stderr
    start_worker()
    eventually(server.events)


def test_warm_skips_what_is_cached_and_renews_it(served, tenant, tmp_path):
    write(tmp_path / "flows" / "one.json", chain(1))
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.write(FLOWS / "group.json", "group.json")

    def warm():
        paths = tmp_path / "flows", tmp_path / "export.zip"
        return [
            line["cached"] for line in lines(run("warm", *paths, "--json", "--tenant", tenant, redis_url=served.url))
        ]

    assert warm() == [False, False]
    entries = served.redis.keys(f"*:{tenant}:entry:*")
    for key in entries:
        served.redis.expire(key, 100)
    assert warm() == [True, True]
    assert [served.redis.ttl(key) > 100 for key in entries] == [True, True]
    assert [(event.reason, event.flow_id) for event in served.events()] == [("warmup", None)] * 2


def test_watch_warms_what_changes(served, client, tenant, tmp_path):
    path = write(tmp_path / "flows" / "flow.json", chain(1))
    command = [BIN / "flow-assembler", "warm", "flows", "--watch", "--interval", "0.1", "--tenant", tenant]
    with LocalProcess(command, tmp_path, environment(redis_url=served.url)):
        eventually(served.events)
        write(tmp_path / "next", chain(2)).replace(path)
        eventually(lambda: client.get(flow_hash(chain(2)), tenant=tenant))
    assert len(served.events()) == 2


def test_follow_prints_both_streams_and_uses_no_group(served, client, tmp_path):
    command = [BIN / "flow-assembler", "results", "--follow"]
    with LocalProcess(command, tmp_path, environment(redis_url=served.url)) as follower:
        eventually(lambda: "Following" in follower.logs())
        for event in (ended(client, chain()), ended(client, b"{")):
            eventually(lambda job=event.job_id: job in follower.logs())
        follower.kill("SIGINT")
        follower.process.wait(10)
    assert "error[invalid-json]" in follower.logs()
    assert "Traceback" not in follower.logs()
    assert served.redis.xinfo_groups("flow-assembler:results:failed") == []
