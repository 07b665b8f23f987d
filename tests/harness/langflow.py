"""A real Langflow server, and its users' sessions."""

import json
import uuid
from contextlib import contextmanager
from functools import cached_property, partial
from importlib.metadata import version

import httpx
import pytest

from tests.harness.processes import BIN, LocalProcess, environment, eventually, free_port
from tests.support.builder import running

PASSWORD = "a-password-for-tests"
RELEASE = tuple(map(int, version("lfx").split(".")[:2]))

_VARIABLES = {
    "COLUMNS": "1000",  # Or its log wraps lines.
    "LANGFLOW_AUTO_LOGIN": "false",
    "LANGFLOW_SUPERUSER": "admin",
    "LANGFLOW_SUPERUSER_PASSWORD": PASSWORD,
    "LANGFLOW_NEW_USER_IS_ACTIVE": "true",
    "LANGFLOW_RATE_LIMIT_ENABLED": "false",
    "LANGFLOW_SSRF_ALLOWED_HOSTS": "127.0.0.2",
    # These only slow the start, or reach for the network.
    "LANGFLOW_MODELS_DEV_REFRESH": "false",
    "LANGFLOW_CREATE_STARTER_PROJECTS": "false",
    "LANGFLOW_SKIP_MCP_AUTO_INIT": "true",
    "LANGFLOW_ADD_PROJECTS_TO_MCP_SERVERS": "false",
    "LANGFLOW_MCP_COMPOSER_ENABLED": "false",
    "LANGFLOW_AGENTIC_EXPERIENCE": "false",
}


def since(*release):
    """Marks a test of something that earlier releases of Langflow do not have."""
    return pytest.mark.skipif(release > RELEASE, reason=f"Langflow has this since {release}")


class Langflow(LocalProcess):
    def __init__(self, folder, redis_url=None, *, variables=None, workers=None, frontend=False, bin=BIN, **settings):
        """Without `redis_url` the plugin is off. `settings` are ours, and `variables` are any others.

        With `workers` it starts as `langflow run` does, and forks that many. Otherwise it is one process, which
        serves the editor only with `frontend`. A second server on the same folder opens the same database.
        """
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.database = folder / "langflow.db"
        env = environment(**settings, **({"redis_url": redis_url} if redis_url else {})) | _VARIABLES
        env |= {"LANGFLOW_CONFIG_DIR": str(folder / "config"), "LANGFLOW_DATABASE_URL": f"sqlite:///{self.database}"}
        # Whatever it asks of the internet, such as its newest version, ends at its own port.
        env |= {"https_proxy": self.url, "no_proxy": "127.0.0.1,127.0.0.2"}
        if workers:
            env["LANGFLOW_DANGEROUSLY_ALLOW_MULTI_WORKER_WITHOUT_SHARED_QUEUE"] = "true"
            command = [bin / "python", "-m", "langflow", "run", "--no-open-browser", "--workers", workers]
        else:
            factory = "langflow.main:setup_app" if frontend else "langflow.main:create_app"
            command = [bin / "uvicorn", "--factory", factory, "--loop", "asyncio"]
        self._ready_line = "Open Langflow" if workers else "Uvicorn running on"
        env |= {"PYTHONUNBUFFERED": "1"} | (variables or {})
        super().__init__([*command, "--host", "127.0.0.1", "--port", port], folder, env, "langflow")

    def ready(self):
        return self._ready_line in self.logs_since_launch()

    @cached_property
    def admin(self):
        """The superuser."""
        return User(self.url, "admin")

    def add_user(self, name=None):
        """An ordinary user, logged in. Hashing the password twice takes half a second."""
        name = name or f"user-{uuid.uuid4().hex[:8]}"
        self.admin.call("POST", "users/", {"username": name, "password": PASSWORD})
        return User(self.url, name)

    def execute(self, statements):
        """Runs Python in the server's process, as a superuser's custom component."""
        # Langflow runs a class's body several times.
        mark = f"_{uuid.uuid4().hex}"
        once = (
            f"import sys\nif not hasattr(sys, {mark!r}):\n    setattr(sys, {mark!r}, 1)\n    exec({statements!r}, {{}})"
        )
        self.admin.call("POST", "custom_component", {"code": running(once)})

    def configure(self, **settings):
        """Changes Langflow's own settings, by their names in lower case, and so saves a restart."""
        self.execute(
            "import json\nfrom lfx.services.deps import get_settings_service\n"
            f"for name, value in json.loads({json.dumps(settings)!r}).items():\n"
            "    setattr(get_settings_service().settings, name, value)"
        )

    @contextmanager
    def configured(self, **changes):
        """For settings that are flags, and are otherwise at the opposite value."""
        self.configure(**changes)
        try:
            yield
        finally:
            self.configure(**{name: not value for name, value in changes.items()})

    @contextmanager
    def patched(self, statements):
        """Runs Python in the server, in which `patch(owner, name, value)` sets an attribute until the block ends."""
        kept = f"sys._patches_{uuid.uuid4().hex}"
        self.execute(f"import pytest, sys\n{kept} = pytest.MonkeyPatch()\npatch = {kept}.setattr\n{statements}")
        try:
            yield
        finally:
            self.execute(f"import sys\n{kept}.undo()")

    def fetches_of(self, flow_id):
        return self.logs().count(f"GET /api/v1/flows/{flow_id} ")


class User:
    """Logged in with `PASSWORD`. Paths are relative to `/api/v1/`, and `id` is the user's tenant."""

    def __init__(self, url, name):
        self.name = name
        # The server closes an idle connection after 2 to 5 s, and a request sent at that moment would be lost.
        limits = httpx.Limits(keepalive_expiry=1)
        self.http = httpx.Client(base_url=f"{url}/api/v1/", trust_env=False, timeout=120, limits=limits)
        tokens = self.http.post("login", data={"username": name, "password": PASSWORD}).raise_for_status().json()
        self.http.headers["Authorization"] = f"Bearer {tokens['access_token']}"
        self.id = self.call("GET", "users/whoami")["id"]

    @cached_property
    def key(self):
        return self.call("POST", "api_key/", {"name": "tests"})["api_key"]

    def call(self, method, path, body=None, **options):
        response = self.http.request(method, path, json=body, **options)
        if response.status_code == 503 and "Please retry" in response.text:  # Its own background writes lock SQLite.
            response = self.http.request(method, path, json=body, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text[:2000]}"
        return response.json() if response.content else None

    def create(self, saved):
        flow_id = self.call("POST", "flows/", saved)["id"]
        if RELEASE < (1, 13):  # It may answer before it has committed. The query keeps this out of `fetches_of`.
            eventually(lambda: self.http.get(f"flows/{flow_id}?committed").is_success)
        return flow_id

    def save(self, flow_id, saved):
        return self.call("PATCH", f"flows/{flow_id}", {"data": saved["data"]})

    def verdict(self, flow_id):
        """Waits for the one on the flow's last save."""
        ask = partial(self.call, "GET", f"flow-assembler/flows/{flow_id}")
        return eventually(lambda: (verdict := ask())["current"] and verdict, interval=0.1)

    def run(self, flow_id, body=None, **query):
        """The response of `/run`, which takes an API key and no login."""
        return self.http.post(f"run/{flow_id}", json=body or {}, params=query, headers={"x-api-key": self.key})
