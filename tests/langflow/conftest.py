"""One Langflow for the whole session, with the plugin on, and a Redis and a worker of its own.

A test that stops one of them, or changes a setting or a policy, puts it back.
"""

import json
import os

import pytest

from tests.harness.langflow import Langflow
from tests.harness.model_server import ModelServer
from tests.harness.receiver import receiving
from tests.harness.servers import LightWorker, RedisServer
from tests.harness.thread_spies import SPIES

ALERT_AFTER_SECONDS = 3


@pytest.fixture(scope="session")
def langflow_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("langflow-redis")) as server:
        yield server


@pytest.fixture(scope="session")
def langflow_worker(langflow_redis, confined_fork_server, tmp_path_factory):
    with LightWorker(
        tmp_path_factory.mktemp("langflow-worker"), langflow_redis.url, confined_fork_server, sandbox="auto"
    ) as worker:
        yield worker


@pytest.fixture(scope="session")
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def hazards(tmp_path_factory):
    """A file with a line for each time that the plugin's threads have parsed, imported or swapped warnings' filters."""
    (report := tmp_path_factory.mktemp("hazards") / "report").touch()
    yield report
    assert report.read_text() == ""


@pytest.fixture(scope="session")
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def langflow(langflow_redis, langflow_worker, model_server, receiver, hazards, tmp_path_factory):
    folder = tmp_path_factory.mktemp("langflow")
    # Langflow takes seconds to draw each pretty traceback.
    variables = model_server.variables | {"LANGFLOW_PRETTY_LOGS": "false", "LANGFLOW_LOG_LEVEL": "WARNING"}
    variables["LANGFLOW_KNOWLEDGE_BASES_DIR"] = str(folder / "knowledge")
    variables |= json.loads(os.environ.get("TEST_LANGFLOW_VARIABLES", "{}"))  # Such as another database.
    options = {"variables": variables, "frontend": True, "plugin_retry_seconds": 1}
    options |= {"alert_urls": receiver.url, "alert_after_seconds": ALERT_AFTER_SECONDS}
    with (
        Langflow(folder, langflow_redis.url, **options) as langflow,
        langflow.patched(SPIES.format(report=str(hazards))),
    ):
        yield langflow


@pytest.fixture(scope="session")
def admin(langflow):
    return langflow.admin


@pytest.fixture(scope="session")
def author(langflow):
    """An ordinary user, shared between tests. `langflow.add_user()` gives one with no flows."""
    return langflow.add_user("author")


@pytest.fixture(scope="module")
def few_flows(author):
    """Deletes the author's flows, so that a test which has all flows assembled again has little to wait for."""
    listed = author.call("GET", "flows/", params={"header_flows": True, "remove_example_flows": True})
    author.call("DELETE", "flows/", [each["id"] for each in listed])


@pytest.fixture
def latest(langflow_redis):
    """A flow's latest event, or None."""
    with langflow_redis.client() as client:
        yield lambda user, flow_id: client.latest(flow_id, tenant=user.id)


@pytest.fixture(scope="module")
def owner(langflow):
    """A user whose flows go when the module ends, so that later tests do not wait for them to be assembled again."""
    yield (user := langflow.add_user())
    listed = user.call("GET", "flows/", params={"header_flows": True, "remove_example_flows": True})
    user.call("DELETE", "flows/", [each["id"] for each in listed])


@pytest.fixture
def inventory(langflow_redis):
    with langflow_redis.client() as client:
        yield client
