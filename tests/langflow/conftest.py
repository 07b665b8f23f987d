"""One Langflow for the whole session, with the plugin on, and a Redis and a worker of its own.

A test that stops one of them, or changes a setting or a policy, puts it back.
"""

import pytest

from tests.harness.langflow import Langflow
from tests.harness.model_server import ModelServer
from tests.harness.servers import RedisServer, Worker


@pytest.fixture(scope="session")
def langflow_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("langflow-redis")) as server:
        yield server


@pytest.fixture(scope="session")
def langflow_worker(langflow_redis, tmp_path_factory):
    with Worker(tmp_path_factory.mktemp("langflow-worker"), langflow_redis.url) as worker:
        yield worker


@pytest.fixture(scope="session")
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def langflow(langflow_redis, langflow_worker, model_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("langflow")
    options = {"variables": model_server.variables, "frontend": True, "plugin_retry_seconds": 1}
    with Langflow(folder, langflow_redis.url, **options) as langflow:
        yield langflow


@pytest.fixture(scope="session")
def admin(langflow):
    return langflow.admin


@pytest.fixture(scope="session")
def author(langflow):
    """An ordinary user, shared between tests. `langflow.add_user()` gives one with no flows."""
    return langflow.add_user("author")
