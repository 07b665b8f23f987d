"""Payloads travel compressed, and compression changes neither a verdict nor a limit."""

import orjson
import pytest
import zstandard

from flow_assembler import FlowError, Settings, flow_hash
from flow_assembler.store import workers
from flow_assembler.store.jobs import payloads, producing
from tests.harness.servers import ended
from tests.support.builder import chain, codes
from tests.support.installed import starter_flows

FLOW = orjson.dumps(chain(3))
FRAME = zstandard.compress(FLOW)


def test_a_starter_flow_waits_in_a_third_of_its_size(stage):
    flow = starter_flows()["Simple Agent"]
    stage.client.submit(flow)
    (key,) = stage.keys("*:payload:*")
    assert stage.redis.strlen(key) < len(orjson.dumps(orjson.loads(flow))) / 3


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


def test_a_beat_publishes_the_submit_script_again_if_it_differs(stage):
    worker = workers.Worker(name="w", version="0.2.0", environment="e", queues=["run"], concurrency=1, is_ready=True)
    key, since = f"{stage.prefix}:submit-script", None
    for _ in range(2):
        since = stage.connection.run(workers.beat(stage.settings, worker, since))
        assert stage.redis.get(key) == producing.SUBMIT.text.decode()
        stage.redis.set(key, "return 0")
