"""Alerts, through Apprise to a webhook."""

import time

import pytest

from tests.harness.processes import eventually
from tests.langflow.conftest import ALERT_AFTER_SECONDS
from tests.langflow.judged import add_variable, reading, unique
from tests.support.builder import chain, edge, flow, node

BROKEN = flow([node("A-1")], [edge("A-1", "Gone-1")])


def created(user, saved, name):
    flow_id = user.create(saved | {"name": name})
    user.verdict(flow_id)
    return flow_id


def saved_as(user, flow_id, saved):
    user.save(flow_id, saved)
    user.verdict(flow_id)


def wait_until_quiet(receiver):
    """The flows of earlier tests would be summed up with this one's."""
    heard = None
    while heard != len(receiver.alerts):
        heard = len(receiver.alerts)
        time.sleep(ALERT_AFTER_SECONDS + 2)


def test_a_flow_that_breaks_and_recovers_is_told_once_each_and_no_other_is(langflow, receiver, owner, latest):
    name, never, passing = unique("Orders"), unique("Never"), unique("Passing")
    flow_id, other = created(owner, chain(), f"{name} <!channel>"), created(owner, chain(), passing)
    created(owner, BROKEN, never)
    wait_until_quiet(receiver)
    owner.save(other, BROKEN)
    saved_as(owner, other, chain(3))

    saved_as(owner, flow_id, BROKEN)
    assert latest(owner, flow_id).change == "broke"
    saved_as(owner, flow_id, flow([node("B-1")], [edge("B-1", "Gone-1")]))
    assert latest(owner, flow_id).change is None
    (broke,) = eventually(lambda: receiver.about(name))
    assert (broke["type"], "can no longer run" in broke["title"], "<" in str(broke)) == ("failure", True, False)
    for part in (owner.name, "which the flow does not hold", f"/api/v1/flow-assembler/flows/{flow_id}/page"):
        assert part in broke["message"]

    saved_as(owner, flow_id, chain())
    assert latest(owner, flow_id).change == "recovered"
    eventually(lambda: receiver.about(name)[1:])
    assert [each["type"] for each in receiver.about(name)] == ["failure", "success"]
    assert receiver.about(never) == receiver.about(passing) == []
    assert "a-secret-path" not in langflow.logs()


@pytest.mark.long
def test_a_lost_variable_counts_and_the_flows_that_it_breaks_are_summed_up(receiver, owner):
    name, variable = unique("Bound"), unique("REGION")
    variable_id, bound = add_variable(owner, variable), flow([reading(variable)])
    for number in range(4):
        created(owner, bound, f"{name} {number}")
    wait_until_quiet(receiver)
    owner.call("DELETE", f"variables/{variable_id}")
    (alert,) = eventually(lambda: receiver.about(name))
    assert (alert["title"], alert["message"].count(name)) == ("Langflow: 4 flows can no longer run", 4)
