"""Run by scripts/test-image, which builds the images, sets podman up and gives these tests a network of their own."""

import json
import shutil
import subprocess
import uuid
from contextlib import ExitStack

import pytest

from tests.harness.processes import ROOT, LocalProcess, eventually

BASE, WORKER, LANGFLOW = (f"localhost/flow-assembler-{name}" for name in ("base", "worker", "langflow"))


def podman(*arguments, check=True):
    done = subprocess.run(["podman", *map(str, arguments)], capture_output=True, text=True, timeout=600)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


class Container:
    def __init__(self, name):
        self.name = name

    def execute(self, *command, check=True):
        return podman("exec", self.name, *command, check=check)

    def inspect(self):
        return json.loads(podman("inspect", self.name).stdout)[0]

    def logs(self):
        done = podman("logs", self.name)
        return done.stdout + done.stderr

    def records(self, action):
        lines = (json.loads(line) for line in self.logs().splitlines() if line.startswith("{"))
        return [line for line in lines if line.get("action") == action]

    def await_health(self):
        """podman leaves the timing of health checks to systemd, so here the test asks for them."""

        def is_healthy():
            state = self.inspect()
            assert state["State"]["Running"] and not state["RestartCount"], self.logs()[-4000:]
            return podman("healthcheck", "run", self.name, check=False).returncode == 0

        eventually(is_healthy, 600, 3)


class Project:
    """A copy of the Compose files, run by Docker Compose through podman's Docker API. Only the images are changed."""

    def __init__(self, folder, socket):
        self.folder, self._socket, self._name = folder, socket, f"test-{uuid.uuid4().hex[:6]}"
        (folder / "deploy").mkdir()
        for name in ("docker-compose.yml", "deploy/compose-settings.yml"):
            shutil.copy(ROOT / name, folder / name)
        images = {"redis": BASE, "langflow": LANGFLOW} | dict.fromkeys(("worker", "large-worker", "scheduler"), WORKER)
        services = {name: {"image": image, "pull_policy": "never"} for name, image in images.items()}
        (folder / "docker-compose.override.yml").write_text(json.dumps({"services": services}))

    def compose(self, *arguments, shell=()):
        """`shell` has the variables of the shell that runs Compose, as NAME=VALUE."""
        options = ["--volume", f"{self._socket}:/var/run/docker.sock", "--volume", f"{self.folder}:{self.folder}"]
        options += ["--workdir", self.folder, "--network", "none", *(f"--env={each}" for each in shell)]
        return podman("run", "--rm", *options, BASE, "docker-compose", "--project-name", self._name, *arguments).stdout

    def up(self, *services):
        self.compose("up", "--detach", "--no-build", *services)

    def __getitem__(self, service):
        return Container(f"{self._name}-{service}-1")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compose")
    socket = folder / "podman.sock"
    with LocalProcess(["podman", "system", "service", "--time", "0", f"unix://{socket}"], folder):
        eventually(socket.exists)
        project = Project(folder, socket)
        yield project
        project.compose("--profile", "*", "down", "--volumes", "--timeout", "20")


@pytest.fixture(scope="module")
def start_container():
    """One that shares the tests' loopback."""
    with ExitStack() as stack:

        def start(*arguments):
            name = f"test-{uuid.uuid4().hex[:6]}"
            stack.callback(podman, "rm", "--force", "--volumes", "--time", "0", name, check=False)
            podman("run", "--detach", "--name", name, "--network", "host", *arguments)
            return Container(name)

        yield start
