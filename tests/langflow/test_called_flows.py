"""Run Flow, real runs, and the list that says what to mend first."""

import pytest

from tests.harness import commands
from tests.harness.processes import eventually
from tests.langflow.judged import add_variable, calling, create, echo, expect, published, reading, unique
from tests.support.builder import flow, node, running
from tests.support.installed import shipped_node

SECRET = "hunter2-in-an-error"
PICKY = running(f"""
def join(self) -> Message:
    if "Boom" in str(self.parts):
        raise ValueError({SECRET[::-1]!r}[::-1])
    return Message(text="done")
""")
# A task inherits the context of the thread that asked for it, and so the publisher's queries can be told apart.
COUNTING = """
import contextvars, threading
from flow_assembler.langflow import database
asker, run, scope = contextvars.ContextVar("asker", default="routes"), database.Database.run, database.session_scope

def named(self, work):
    asker.set(threading.current_thread().name)
    return run(self, work)

def counted():
    with open({report!r}, "a") as report:
        report.write("." * ("routes" in asker.get()))
    return scope()

patch(database.Database, "run", named)
patch(database, "session_scope", counted)
"""


def caller_of(user, flow_id, **more):
    return create(user, *calling(user.call("GET", f"flows/{flow_id}")["name"], flow_id), **more)


def resave(user, flow_id, nodes, edges):
    user.save(flow_id, flow(nodes, edges))
    user.verdict(flow_id)


def test_a_called_flow_may_be_renamed_but_not_deleted(inventory, owner):
    callee = create(owner, *echo(), name=(name := unique("Inner")))
    caller, by_name = caller_of(owner, callee), create(owner, *calling(name, None))
    expect(owner, by_name, runs=True)
    owner.call("PATCH", f"flows/{callee}", {"name": unique("Renamed")})
    expect(owner, caller, runs=True)
    expect(owner, by_name, "called-flow-missing", runs=False)
    published(inventory, owner, callee, lambda each: each.called_by == (caller,))
    owner.call("DELETE", f"flows/{callee}")
    published(inventory, owner, caller, lambda each: not each.runnable)
    create(owner, *echo(), name=name)
    assert "another id" in str(expect(owner, caller, "called-flow-missing", runs=False))
    expect(owner, by_name, runs=True)


def test_another_users_flow_is_as_good_as_none(owner, author):
    theirs = create(author, *echo())
    flow_id = create(owner, *calling("Inner", theirs))
    before = expect(owner, flow_id, "called-flow-missing", runs=False)
    author.call("DELETE", f"flows/{theirs}")
    assert owner.verdict(flow_id)["diagnostics"] == before["diagnostics"]


def test_a_fault_reaches_callers_through_several_levels(inventory, owner):
    inner = create(owner, *echo(middle=node("Step-a", code="1 +")))
    owner.verdict(inner), owner.verdict(middle := caller_of(owner, inner))
    expect(owner, outer := caller_of(owner, middle), "called-flow-fails", runs=False)
    resave(owner, inner, *echo(middle=reading(name := unique("DEEP"))))
    expect(owner, outer, "called-flow-fails", runs=False)
    published(inventory, owner, outer, lambda each: not each.runnable)
    add_variable(owner, name)
    published(inventory, owner, outer, lambda each: each.runnable)
    expect(owner, outer, runs=True)


def test_a_replaced_output_fails_the_caller_and_a_replaced_input_is_a_warning(owner):
    caller = caller_of(owner, callee := create(owner, *echo()))
    resave(owner, callee, *echo(end="ChatOutput-new"))
    expect(owner, caller, "called-flow-changed", runs=False)
    resave(owner, callee, *echo(start="ChatInput-new"))
    expect(owner, caller, "called-flow-changed", runs=True)


def test_the_legacy_sub_flow_goes_by_the_name(owner):
    call = shipped_node("SubFlow-a", "SubFlow", flow_name=(name := unique("Inner")))
    flow_id = create(owner, [call])
    expect(owner, flow_id, "called-flow-missing", runs=False)
    owner.verdict(create(owner, *echo(), name=name))
    expect(owner, flow_id, runs=True)


def test_a_ring_ends_the_search(owner):
    """It is not run, since Langflow would never end."""
    second = caller_of(owner, first := create(owner, *echo()))
    owner.verdict(second)
    resave(owner, first, *calling("Second", second))
    verdict = owner.verdict(first)
    assert ([found["code"] for found in verdict["diagnostics"]], verdict["runnable"]) == (
        ["flows-call-in-a-ring"],
        True,
    )


def test_a_flow_whose_real_runs_fail_is_not_fine_until_it_is_saved_again(langflow_redis, inventory, owner):
    def once(condition):
        return eventually(lambda: (verdict := owner.verdict(flow_id))["condition"] == condition and verdict, 30, 0.3)

    flow_id = create(owner, *echo(middle=node("Picky-a", code=PICKY, display_name="Picky step")))
    assert once("fine")["runs"] is None
    assert SECRET in owner.run(flow_id, {"input_value": "Boom"}).text
    published(inventory, owner, flow_id, lambda each: each.runs and each.runs.failed_vertex == "Picky-a")
    assert once("runs-fail")["runnable"]
    assert "it failed at <bdi>Picky step" in owner.http.get(f"flow-assembler/flows/{flow_id}/page").text
    assert "failed at Picky-a" in commands.call("flows", "--tenant", owner.id, redis_url=langflow_redis.url).stdout
    assert SECRET not in str(langflow_redis.redis.hgetall(f"flow-assembler:tenant:{owner.id}:amendments"))

    owner.run(flow_id, {"input_value": "Hello"}).raise_for_status()
    last_at = once("runs-failed")["runs"]["last_at"]
    resave(owner, flow_id, *echo())
    assert once("fine")["runs"] == {"last_at": last_at, "failed_at": None, "failed_vertex": None, "last_failed": False}


@pytest.fixture(scope="module")
def estate(langflow):
    user = langflow.add_user()
    ids = {"fine": create(user, *echo()), "called": create(user, *echo(middle=reading("NOBODYS")))}
    ids |= {"caller": caller_of(user, ids["called"], endpoint_name="orders")}
    ids |= {"idle": create(user, [node("Step-a", code="1 +")])}
    for flow_id in ids.values():
        user.verdict(flow_id)
    return user, ids


def test_the_list_puts_what_is_broken_and_in_use_first(estate, admin, author):
    user, ids = estate
    user.run(ids["caller"])
    eventually(lambda: user.verdict(ids["caller"])["runs"], 30, 0.3)
    listed = user.call("GET", "flow-assembler/flows")
    by_id = {each["flow_id"]: each for each in listed["flows"]}
    assert (set([*by_id][:2]), [*by_id][2:]) == ({ids["caller"], ids["called"]}, [ids["idle"], ids["fine"]])
    assert listed["counts"] == {"broken": 1, "will-fail": 2, "fine": 1}
    assert (by_id[ids["called"]]["called_by"], by_id[ids["caller"]]["endpoint_name"]) == ([ids["caller"]], "orders")
    page = user.http.get("flow-assembler/").text
    assert all(words in page for words in ("Called by", "<code>orders</code>", "Last run"))

    def found(asker, **query):
        return [each["flow_id"] for each in asker.call("GET", "flow-assembler/flows", params=query)["flows"]]

    assert (found(user, show="broken"), found(user, q="orders")) == ([ids["idle"]], [ids["caller"]])
    assert [found(each, everyone=True, q=user.name) for each in (admin, author)] == [[*by_id], []]


def test_listing_takes_no_more_queries_for_more_flows(langflow, estate, tmp_path):
    def queries():
        (tmp_path / "queries").write_text("")
        user.call("GET", "flow-assembler/flows")
        return len((tmp_path / "queries").read_text())

    user, ids = estate
    with langflow.patched(COUNTING.format(report=str(tmp_path / "queries"))):
        few = queries()
        more = [create(user, [reading(unique("MORE"))]) for _ in range(3)] + [caller_of(user, ids["caller"])]
        for flow_id in more:
            user.verdict(flow_id)
        assert queries() == few > 2
    user.call("DELETE", "flows/", more)
