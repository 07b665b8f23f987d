"""Each way in which Langflow writes or deletes a flow, on a real server."""

import json
import time
import uuid

import pytest

from flow_assembler import flow_hash
from tests.harness.langflow import since
from tests.harness.processes import eventually
from tests.support.builder import chain, codes, edge


def fresh(**more):
    """A flow whose name and hash no other has."""
    text = uuid.uuid4().hex
    return chain(1, text) | {"name": text} | more


def upload(user, path, document):
    return user.call("POST", path, files={"file": ("flows.json", json.dumps(document), "application/json")})


def project(user, *flow_ids):
    return user.call("POST", "projects/", {"name": uuid.uuid4().hex, "flows_list": flow_ids})["id"]


def settled(user, saved):
    flow_id = user.create(saved)
    user.verdict(flow_id)
    return flow_id


def by_activating(user, saved):
    flow_id = settled(user, saved)
    version = user.call("POST", f"flows/{flow_id}/versions/", {})["id"]
    user.save(flow_id, fresh())
    user.verdict(flow_id)
    return user.call("POST", f"flows/{flow_id}/versions/{version}/activate")


def by_overwriting(user, saved):
    flow_id = settled(user, fresh())
    token = user.call("GET", f"flows/{flow_id}")["version_token"]
    return user.call("POST", f"flows/{flow_id}/overwrite", {"data": saved["data"]}, headers={"If-Match": token})


def by_replacing_a_project(user, saved):
    path = f"projects/{project(user)}/replacement-operations/{uuid.uuid4()}"
    return user.call("PUT", path, {"description": None, "flows": [saved | {"id": str(uuid.uuid4())}]})["flows"][0]


def by_uploading_a_project(user, saved):
    document = {"folder_name": uuid.uuid4().hex, "folder_description": "", "flows": [saved]}
    return upload(user, "projects/upload/", document)[0]


def by_uploading_an_old_export(user, saved):
    same = {"id": settled(user, fresh()), "updated_at": "2020-01-01T00:00:00Z"}
    return upload(user, "flows/upload/", saved | same)[0]


def case(name, write, *marks):
    return pytest.param(write, id=name, marks=marks)


@pytest.mark.parametrize(
    "write",
    [
        case("create", lambda user, saved: user.call("POST", "flows/", saved)),
        case("patch", lambda user, saved: user.save(settled(user, fresh()), saved)),
        case("put-new", lambda user, saved: user.call("PUT", f"flows/{uuid.uuid4()}", saved)),
        case("put-over", lambda user, saved: user.call("PUT", f"flows/{settled(user, fresh())}", saved)),
        case("batch", lambda user, saved: user.call("POST", "flows/batch/", {"flows": [fresh(), saved]})[1]),
        case("upload", lambda user, saved: upload(user, "flows/upload/", saved)[0]),
        case("upload-over", by_uploading_an_old_export),
        case("upload-project", by_uploading_a_project),
        case("activate-version", by_activating),
        case(
            "fork", lambda user, saved: user.call("POST", f"flows/{settled(user, fresh())}/fork", saved), since(1, 13)
        ),
        case("overwrite", by_overwriting, since(1, 13)),
        case("replace-project", by_replacing_a_project, since(1, 13)),
    ],
)
def test_each_route_that_writes_a_flow_submits_it(write, author, latest):
    saved = fresh()
    flow_id = write(author, saved)["id"]
    verdict = author.verdict(flow_id)
    assert (verdict["status"], verdict["flow_hash"]) == ("assembled", flow_hash(saved))
    assert latest(author, flow_id).reason == "save"


def test_each_save_reaches_the_streams(langflow_redis, author, latest):
    saved = chain(2, "saved") | {"name": "Saved"}
    flow_id = settled(author, saved)
    created = latest(author, flow_id)
    assert (created.status, created.tenant, created.cached, created.name) == (
        "assembled",
        author.id,
        False,
        "Saved",
    )
    assert abs(created.revision / 1e6 - time.time()) < 600

    saved["data"]["nodes"][0]["position"]["x"] = 500
    author.save(flow_id, saved)
    author.verdict(flow_id)
    moved = latest(author, flow_id)
    assert (moved.cached, moved.flow_hash, moved.revision > created.revision) == (True, created.flow_hash, True)

    saved["data"]["edges"] = [edge("Step-0", "Step-1", gives=["Table"])]
    author.save(flow_id, saved)
    author.verdict(flow_id)
    broken = latest(author, flow_id)
    assert codes(broken, "error") == ["invalid-handles"]
    assert broken in langflow_redis.events("failed")


def test_saves_after_one_that_was_dated_in_the_future_still_count(author):
    flow_id = author.call("POST", "flows/batch/", {"flows": [fresh(updated_at="2099-01-01T00:00:00Z")]})[0]["id"]
    for saved in (fresh(), fresh()):
        author.verdict(flow_id)
        author.save(flow_id, saved)
        assert author.verdict(flow_id)["flow_hash"] == flow_hash(saved)


def test_components_and_blank_flows_are_passed_over(langflow_redis, author):
    component, blank = author.create(fresh(is_component=True)), author.create({"name": uuid.uuid4().hex})
    settled(author, fresh())
    assert not {component, blank} & {event.flow_id for event in langflow_redis.events()}
    verdict = author.call("GET", f"flow-assembler/flows/{blank}")
    assert (verdict["status"], verdict["current"], verdict["pending"]) == (None, False, False)


@pytest.mark.parametrize(
    "delete",
    [
        case("one", lambda user, flow_id: user.call("DELETE", f"flows/{flow_id}")),
        case("many", lambda user, flow_id: user.call("DELETE", "flows/", [flow_id])),
        case("project", lambda user, flow_id: user.call("DELETE", f"projects/{project(user, flow_id)}")),
    ],
)
def test_a_deleted_flow_is_dropped(delete, langflow_redis, author, latest):
    saved = fresh()
    flow_id, kept = settled(author, saved), settled(author, fresh())
    delete(author, flow_id)
    eventually(lambda: not latest(author, flow_id))
    assert langflow_redis.client().get(flow_hash(saved), tenant=author.id) is None
    assert latest(author, kept)


def test_a_copy_keeps_its_graph_when_the_original_is_deleted(langflow_redis, author, latest):
    saved = fresh()
    original, copy = settled(author, saved), settled(author, saved)
    author.call("DELETE", f"flows/{original}")
    eventually(lambda: not latest(author, original))
    assert latest(author, copy).reason == "save"
    assert langflow_redis.client().get(flow_hash(saved), tenant=author.id)


def test_a_deleted_user_leaves_nothing(langflow, langflow_redis, admin):
    user = langflow.add_user()
    user.save(flow_id := settled(user, fresh()), fresh())
    user.verdict(flow_id)
    admin.call("DELETE", f"users/{user.id}")
    eventually(lambda: not langflow_redis.redis.keys(f"*{user.id}*"))
