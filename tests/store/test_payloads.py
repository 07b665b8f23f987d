"""Payloads travel compressed, and compression changes neither a verdict nor a limit."""

import secrets

import orjson
import pytest
import zstandard

from flow_assembler import FlowError, Settings, flow_hash
from flow_assembler.store import payloads, scripts, workers
from tests.harness.servers import ended
from tests.support.builder import chain, codes, running
from tests.support.installed import starter_flows

FLOW = orjson.dumps(chain(3))
FRAME = zstandard.compress(FLOW)


def test_a_starter_flow_waits_in_a_third_of_its_size(stage):
    flow = starter_flows()["Simple Agent"]
    stage.client.submit(flow)
    (key,) = stage.keys("*:payload:*")
    assert stage.redis.strlen(key) < len(orjson.dumps(orjson.loads(flow))) / 3


def test_a_payload_stays_plain_while_a_worker_of_the_first_release_is_alive(stage):
    old = workers.Worker(name="old", version="0.1.0", environment="e", queues=["run"], concurrency=1, is_ready=True)
    stage.connection.run(workers.beat(stage.settings, old, None))
    job_id = stage.client.submit(FLOW, reason="run", request="input")
    assert (stage.claim().payload, stage.client.request(job_id)) == (FLOW, "input")
    stage.connection.run(workers.leave(stage.settings, "old"))
    stage.client.submit(FLOW)
    assert zstandard.decompress(stage.claim().payload) == FLOW


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_hash_is_that_of_the_flow(client, tenant, encoding):
    event = ended(client, FLOW.decode().encode(encoding), tenant)
    assert (event.status, event.flow_hash) == ("assembled", flow_hash(FLOW))


def test_a_compressed_file_is_no_flow_here_as_in_process(client, tenant):
    assert codes(ended(client, zstandard.compress(b'{"nodes":[],"edges":[]}'), tenant)) == ["invalid-json"]


def understating(data):
    """A frame whose header claims 300 bytes. Its size is in the two bytes after the flags, less 256."""
    frame = zstandard.compress(data)
    assert int.from_bytes(frame[5:7], "little") + 256 == len(data)
    return frame[:5] + (300 - 256).to_bytes(2, "little") + frame[7:]


REFUSED = {
    "too large": (zstandard.compress(b" " * 50_001), "limit-exceeded"),
    "larger than it says": (understating(b" " * 60_000), "invalid-json"),
    "of no stated size": (zstandard.ZstdCompressor(write_content_size=False).compress(b" " * 60_000), "invalid-json"),
    "two frames": (FRAME + FRAME, "invalid-json"),
    "cut": (FRAME[:-5], "invalid-json"),
    "only a header": (FRAME[:4], "invalid-json"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_frame_cannot_get_past_the_limit(case):
    frame, code = REFUSED[case]
    settings = Settings(max_flow_bytes=50_000)
    assert payloads.unpack(FRAME, settings) == FLOW
    with pytest.raises(FlowError) as raised:
        payloads.unpack(frame, settings)
    assert raised.value.diagnostic.code == code


def test_sources_cross_to_redis_only_if_it_lacks_them(served, client, tenant):
    code = running(f"padding = {secrets.token_hex(100_000)!r}")

    def bytes_for(text):
        flow = orjson.dumps(chain(1, text, code=code))
        before = served.redis.info("stats")["total_net_input_bytes"]
        event = ended(client, flow, tenant)
        sent = served.redis.info("stats")["total_net_input_bytes"] - before
        with served.client() as newcomer:
            assert list(newcomer.get(event.flow_hash, tenant=tenant).graph.sources.values()) == [code]
        return sent - len(payloads.pack(flow))

    assert bytes_for("first") > 100_000
    assert bytes_for("second") < 100_000
    served.redis.delete(*served.redis.keys(f"*:{tenant}:source:*"))
    assert bytes_for("after an eviction") > 100_000


def test_a_beat_publishes_the_submit_script_again_if_it_differs(stage):
    worker = workers.Worker(name="w", version="0.2.0", environment="e", queues=["run"], concurrency=1, is_ready=True)
    key, since = f"{stage.prefix}:submit-script", None
    for _ in range(2):
        since = stage.connection.run(workers.beat(stage.settings, worker, since))
        assert stage.redis.get(key) == scripts.SUBMIT.text.decode()
        stage.redis.set(key, "return 0")
