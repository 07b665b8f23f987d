"""A component is given its time once, and only while the worker runs."""

import time
from contextlib import closing

import psutil

from flow_assembler import Settings
from tests.harness.processes import eventually
from tests.harness.servers import ended
from tests.isolation.conftest import Slot
from tests.support.builder import chain, codes, flow, node, running


def counting(file, statements):
    return f"import time; open({str(file)!r}, 'a').write('x'); {statements}"


def test_a_hang_is_waited_out_once_in_a_child_that_has_run_other_code(shared_fork_server, tmp_path):
    with closing(Slot(shared_fork_server, Settings(component_timeout_seconds=2))) as slot:
        eventually(lambda: slot.run("pass").graph)
        assert codes(slot.run(counting(tmp_path / "runs", "time.sleep(60)"))) == ["component-timeout"]
    assert (tmp_path / "runs").read_text() == "x"


def test_a_hang_is_waited_out_once_in_a_flow_that_also_patches(server, start_worker, tmp_path):
    start_worker(component_timeout_seconds=2)
    patching = node("Patch-1", code=running("import json; json.left = 1"))
    hanging = node("Hang-1", code=running(counting(tmp_path / "runs", "time.sleep(60)")))
    with server.client() as client:
        ended(client, flow([node("Known-1")]))
        assert "component-timeout" in codes(ended(client, flow([node("Known-1"), patching, hanging])))
    assert (tmp_path / "runs").read_text() == "x"


def test_a_worker_that_is_paused_for_longer_than_the_limits_fails_no_flow(server, start_worker, gate, tmp_path):
    worker = start_worker(component_timeout_seconds=4, job_timeout_seconds=4)
    telling = f"import os; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))\n"
    with server.client() as client:
        job = client.submit(chain(1, code=running(telling + gate.statements)))
        gate.wait_for(1)
        paused = [*worker.family(), psutil.Process(int((tmp_path / "pid").read_text()))]
        for process in paused:
            process.suspend()
        time.sleep(4.5)
        for process in paused:
            process.resume()
        time.sleep(0.2)  # So that the worker looks at its clock before the component has ended.
        gate.open()
        event = client.wait(job, 60)
    assert (event.status, event.diagnostics, gate.runs) == ("assembled", [], 1)
