"""Which of the worker's environment variables a child gets."""

import os
import re
from unittest import mock

import pytest

from flow_assembler import Settings
from flow_assembler.catalog.child_variables import SANDBOX_VARIABLES, for_children
from tests.harness.processes import ROOT

SECRET = """
    DB_PASS MYSQL_PWD GITHUB_PAT PGPASSWORD SSHPASS DB_PASSWD GPG_PASSPHRASE ADMIN_PW OPENAI_API_KEY OPENAI_APIKEY
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY GH_TOKEN GHTOKEN API_TOKENS TOKEN2 dbPass githubToken npm_config__auth
    GOOGLE_APPLICATION_CREDENTIALS SENTRY_DSN SLACK_WEBHOOK_URL BASIC_AUTH AZURE_STORAGE_CONNECTION_STRING SSLKEYFILE
    REDIS_HOST REDISHOST REDISCLI_AUTH VALKEY_PORT CELERY_RESULT_BACKEND BROKER_URL FLOW_ASSEMBLER_PREFIX
    PROMETHEUS_MULTIPROC_DIR LANGFLOW_SECRET_KEY LANGFLOW_SUPERUSER_PASSWORD ADMIN_TOKENS MINIMAX_API_TOKENS
"""
ORDINARY = """
    PATH HOME PWD OLDPWD LANG TIKTOKEN_CACHE_DIR TOKENIZERS_PARALLELISM MAX_TOKENS MAX_OUTPUT_TOKENS KEYBOARD_LAYOUT
    MONKEY_MODE COMPASS_URL BYPASS_CACHE PASSTHROUGH PATTERN PYTHONPATH GIT_AUTHOR_NAME LANGFLOW_SKIP_AUTH_AUTO_LOGIN
    AWS_REGION OPENAI_BASE_URL HF_HOME KEYCLOAK_REALM
"""


def passing(variables, **given):
    settings = Settings(**given)
    with mock.patch.dict(os.environ, variables, clear=True):
        return set(for_children(settings))


def test_names_are_judged_by_their_whole_words():
    assert passing(dict.fromkeys([*SECRET.split(), *ORDINARY.split()], "x")) == set(ORDINARY.split())


@pytest.mark.parametrize(
    "value",
    ["redis://cache", "postgres://me:pw@db", "https://x/?sig=1", "Server=db;Pwd=1", "-----BEGIN PRIVATE KEY-----"],
)
def test_a_value_that_holds_a_credential_is_held_back_under_any_name(value):
    assert passing({"PLAIN": value}) == passing({"USER_AGENT": value}, sandbox="on") == set()


def test_the_sandbox_passes_only_its_list_and_what_the_setting_names():
    variables = dict.fromkeys(["PATH", "LC_ALL", "AWS_REGION", "PYTHON_TOKEN", "DB_PASS", "SHOP"], "x")
    assert passing(variables, sandbox="on", child_variables="DB_PASS, SHOP") == {"PATH", "LC_ALL", "DB_PASS", "SHOP"}


def test_the_manual_states_the_sandboxs_list():
    table = (ROOT / "docs" / "operate/security.md").read_text().partition("| For | Variables |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(.+?)`", table)) == set(SANDBOX_VARIABLES)
