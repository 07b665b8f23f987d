"""A rejection for a cause outside the flow does not outlive that cause for long."""

import pytest

from tests.harness.processes import eventually
from tests.harness.servers import ended
from tests.support.builder import CODE, chain, running

FAULTS = {
    "a refused connection": (running("raise ConnectionRefusedError(111, 'Connection refused')"), True),
    "a full disk": (running("raise OSError(28, 'No space left on device')"), True),
    "a library's own exception": (running("raise type('APIError', (Exception,), {})('503')"), True),
    "an answer that is no JSON": (running("import json; json.loads('Bad Gateway')"), True),
    "a syntax error": (CODE + "def (", False),
    "no class": ("x = 1", False),
    "a missing package": ("import not_installed_anywhere\n" + CODE, False),
    "a name that is gone": ("from os import not_there\n" + CODE, False),
}


@pytest.mark.parametrize(("code", "may_pass"), FAULTS.values(), ids=FAULTS)
def test_only_a_fault_in_the_codes_text_is_cached_for_long(served, client, tenant, code, may_pass):
    event = ended(client, chain(1, code=code), tenant)
    assert [each.may_pass for each in event.diagnostics if each.severity == "error"] == [may_pass]
    assert client.assemble(chain(1, code=code), tenant=tenant).cached
    (key,) = served.redis.keys(f"*:{tenant}:entry:*")
    assert served.redis.hexists(key, "stale_at") == may_pass


@pytest.mark.long
def test_steady_hits_see_the_flow_assemble_once_the_cause_is_gone(server, start_worker, tmp_path):
    start_worker(fault_ttl_seconds=1)
    client, saved = server.client(), chain(1, code=running(f"open({str(tmp_path / 'mounted')!r}).close()"))
    next(client.results("stopped", timeout=0), None)  # So the run's event keeps the rejection in Redis.
    assert client.assemble(saved, flow_id="f").status == "rejected"
    (tmp_path / "mounted").touch()
    eventually(lambda: client.assemble(saved, flow_id="f").status == "assembled")
    assert client.latest("f").status == "assembled"
