"""Which jobs get a dry run."""

from tests.dry_run.flows import chat, custom
from tests.harness import commands
from tests.support.builder import codes

FAULTY = chat(custom("return self.txet"))


def test_a_run_request_does_not_wait_for_one_and_the_next_save_makes_it(client, tenant):
    def event(reason):
        return client.wait(client.submit(FAULTY, tenant=tenant, flow_id="flow", reason=reason), tenant=tenant)

    assert client.assemble(FAULTY, tenant=tenant).dry_run is None
    saved = event("save")
    assert (codes(saved), saved.runnable, saved.dry_run.ran) == (["dry-run-failed"], False, 2)
    again = event("warmup")
    assert (again.cached, again.dry_run) == (True, saved.dry_run)
    assert client.assemble(FAULTY, tenant=tenant).dry_run == saved.dry_run


def test_a_long_list_of_vertices_does_not_swell_the_event(client, served, tenant):
    saved = chat(custom("return Message(text=self.text)"))
    saved["data"]["nodes"] += [custom("return Message(text='')", f"Loose-{number}") for number in range(80)]
    client.wait(client.submit(saved, tenant=tenant, flow_id="flow"), tenant=tenant)
    ((_, fields),) = served.redis.xrange("flow-assembler:results:assembled")
    assert sum(map(len, fields.values())) < 2000
    assert len(client.assemble(saved, tenant=tenant).dry_run.not_reached) == 80


def test_check_makes_one_unless_told_not_to(tmp_path):
    path = commands.write(tmp_path / "flow.json", FAULTY)
    whole, without = commands.run("check", path), commands.run("check", path, "--no-dry-run")
    assert (whole.returncode, without.returncode) == (1, 0)
    assert "2 of 3 ran" in whole.stdout
    assert "no dry run" in without.stdout
