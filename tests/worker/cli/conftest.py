import pytest

from tests.harness.commands import call


@pytest.fixture
def check(tmp_path):
    def check(*arguments, cwd=tmp_path, env=None, **options):
        return call(
            "check", "--no-instantiate", *arguments, cwd=cwd, env={"GITHUB_WORKSPACE": ""} | (env or {}), **options
        )

    return check
