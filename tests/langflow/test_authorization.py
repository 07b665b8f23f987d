"""With Langflow's authorization on, as LANGFLOW_AUTHZ_ENABLED=true and LANGFLOW_AUTHZ_SUPERUSER_BYPASS=false set it."""

import uuid

import pytest

from flow_assembler import flow_hash
from tests.harness import commands
from tests.harness.langflow import since
from tests.harness.processes import eventually
from tests.support.builder import chain, field

ENABLED = """
from langflow.services.deps import get_authorization_service, get_settings_service
patch(get_settings_service().auth_settings, "AUTHZ_ENABLED", True)
patch(get_settings_service().auth_settings, "AUTHZ_SUPERUSER_BYPASS", False)
"""
# Langflow ships no authorization plugin. This one lets everybody read one flow.
SHARING = """
from uuid import UUID

async def yes():
    return True

async def enforce(*, obj, act, **_):
    return (obj, act) == ("flow:{shared}", "read")

async def batch_enforce(*, requests, **_):
    return [await enforce(obj=obj, act=act) for obj, act in requests]

async def visible(**_):
    return [UUID("{shared}")]

service = get_authorization_service()
for name, method in dict(
    supports_cross_user_fetch=yes, enforce=enforce, batch_enforce=batch_enforce, list_visible_resource_ids=visible
).items():
    patch(service, name, method)
"""


def with_a_secret():
    return chain(1, fields={"key": field(uuid.uuid4().hex, password=True)}) | {"name": uuid.uuid4().hex}


@pytest.fixture(scope="module")
def flows(author):
    flow_ids = [author.create(with_a_secret()) for _ in range(2)]
    for flow_id in flow_ids:
        author.verdict(flow_id)
    return flow_ids


def views_of(user, flow_id):
    """Whether Langflow's own route, our JSON, our page and our list show the flow."""
    paths = (f"flows/{flow_id}", f"flow-assembler/flows/{flow_id}", f"flow-assembler/flows/{flow_id}/page")
    listed = user.http.get("flow-assembler/", params={"everyone": True, "q": flow_id}).raise_for_status().text
    return [*({200: True, 404: False}[user.http.get(path).status_code] for path in paths), f"{flow_id}/page" in listed]


def test_a_superuser_sees_no_flow_that_langflow_hides(langflow, author, admin, flows):
    with langflow.patched(ENABLED):
        assert (views_of(admin, flows[0]), views_of(author, flows[0])) == ([False] * 4, [True] * 4)


def test_an_authorization_plugin_decides_flow_by_flow(langflow, admin, flows):
    with langflow.patched(ENABLED + SHARING.format(shared=flows[0])):
        assert [views_of(admin, flow_id) for flow_id in flows] == [[True] * 4, [False] * 4]


@since(1, 12)  # Before, Langflow gives a guest the secrets too.
def test_warm_leaves_a_flow_alone_that_is_only_shared_with_the_keys_owner(langflow, langflow_redis, author, latest):
    saved, guest = with_a_secret(), langflow.add_user()
    flow_id, key = author.create(saved), guest.key
    author.verdict(flow_id)
    eventually(lambda: not langflow_redis.redis.keys("*:leader"))
    with langflow.patched(ENABLED + SHARING.format(shared=flow_id)):
        assert flow_hash(guest.call("GET", f"flows/{flow_id}")) != flow_hash(saved)
        fetches = langflow.fetches_of(flow_id)
        done = commands.call("warm", "--langflow-url", langflow.url, redis_url=langflow_redis.url, langflow_api_key=key)
    assert (done.returncode, langflow.fetches_of(flow_id) > fetches) == (0, True)
    assert (latest(author, flow_id).flow_hash, latest(guest, flow_id)) == (flow_hash(saved), None)
