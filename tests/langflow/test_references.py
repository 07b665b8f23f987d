"""Each kind of reference, missing and then there, with `/run` as the judge."""

import json
import textwrap

import pytest

from tests.harness import commands
from tests.harness.langflow import since
from tests.harness.mcp_server import McpServer
from tests.harness.model_server import MODEL
from tests.harness.processes import eventually
from tests.langflow.judged import (
    add_variable,
    answering,
    bound,
    create,
    echo,
    expect,
    findings,
    published,
    reading,
    unique,
)
from tests.langflow.test_authorization import ENABLED
from tests.support.builder import CODE, as_the_editor_saves, field, flow, group, node, running
from tests.support.installed import shipped_node

NO_KEY_IN_THE_ENVIRONMENT = "patch.__self__.delenv('OPENAI_API_KEY')"
SHARING = """
from uuid import UUID

async def yes():
    return True

async def visible(*, resource_type, **_):
    return [UUID("{shared}")] if resource_type == "variable" else None

async def enforce(**_):
    return True

service = get_authorization_service()
for name, method in dict(supports_cross_user_fetch=yes, list_visible_resource_ids=visible, enforce=enforce).items():
    patch(service, name, method)
"""
# The stand-in model server makes no embeddings.
EMBEDDINGS = """
from langchain_core.embeddings import DeterministicFakeEmbedding
from lfx.base.models import unified_models
patch(unified_models, "get_embeddings", lambda *_, **__: DeterministicFakeEmbedding(size=4))
"""
CONNECTED = """\
from lfx.custom import Component
from lfx.inputs.inputs import ConnectionRefInput
from lfx.io import Output
from lfx.schema.message import Message


class Mail(Component):
    inputs = [ConnectionRefInput(name="account", provider="example", required=True)]
    outputs = [Output(name="out", method="join")]

    async def join(self) -> Message:
        await self.resolve_connection("account").get_token()
        return Message(text="sent")
"""


def test_a_variable_follows_with_no_save_and_shows_the_same_everywhere(langflow_redis, inventory, owner):
    name = unique("TEAM")
    flow_id = create(owner, [reading(name)])
    verdict = expect(owner, flow_id, "variable-missing", runs=False)
    (found,) = findings(verdict)
    assert (found["vertex_id"], found["field"], name in found["message"]) == ("Reader-a", "text", True)
    assert "Settings > Global Variables" in found["hint"]
    header = {"x-api-key": owner.key, f"X-LANGFLOW-GLOBAL-VAR-{name}": "given"}
    assert list(header)[1] in found["hint"]
    assert owner.http.post(f"run/{flow_id}", json={}, headers=header).status_code == 200

    line = published(inventory, owner, flow_id, lambda each: not each.runnable)
    assert ([json.loads(each.to_json()) for each in line.findings], line.owner) == ([found], owner.name)
    assert "variable-missing" in owner.http.get(f"flow-assembler/flows/{flow_id}/page").text
    assert "variable-missing" in commands.call("show", flow_id, redis_url=langflow_redis.url).stdout
    cached = inventory.get(verdict["flow_hash"], tenant=owner.id)
    assert (cached.runnable, cached.diagnostics) == (True, [])

    variable_id = add_variable(owner, name)
    published(inventory, owner, flow_id, lambda each: each.runnable)
    expect(owner, flow_id, runs=True)
    owner.call("DELETE", f"variables/{variable_id}")
    published(inventory, owner, flow_id, lambda each: not each.runnable)


def test_another_users_variable_is_as_good_as_none(owner, author):
    flow_id = create(owner, [group("Group-a", [as_the_editor_saves(reading(name := unique("THEIRS")))])])
    before = expect(owner, flow_id, "variable-missing", runs=False)
    add_variable(author, name)
    assert expect(owner, flow_id, "variable-missing", runs=False)["diagnostics"] == before["diagnostics"]


@since(1, 12)
def test_a_variable_that_an_authorization_plugin_shares_will_do(langflow, owner, author):
    flow_id = create(owner, [reading(name := unique("SHARED"))])
    with langflow.patched(ENABLED + SHARING.format(shared=add_variable(author, name))):
        expect(owner, flow_id, runs=True)


def test_the_environment_stands_in_unless_it_is_reserved_or_the_fallback_is_off(langflow, owner):
    optional = node("Reader-a", fields={"key": bound(unique("KEY"), "SecretStrInput", password=True)})
    present, reserved, unused = (
        create(owner, [each]) for each in (reading("COLUMNS"), reading("LANGFLOW_SUPERUSER"), optional)
    )
    expect(owner, present, runs=True)
    expect(owner, reserved, "variable-missing", runs=False)
    expect(owner, unused, "variable-missing", runs=True)
    with langflow.configured(fallback_to_env_var=False):
        expect(owner, present, "variable-missing", runs=False)
        expect(owner, unused, "variable-missing", runs=False)


def test_a_variable_that_no_run_comes_to_is_only_a_warning(owner):
    nodes, edges = echo()
    expect(owner, create(owner, [*nodes, reading(unique("LOOSE"))], edges), "variable-missing", runs=True)


def test_a_credential_is_refused_in_a_plain_field(owner):
    add_variable(owner, name := unique("SECRET"), type="Credential")
    expect(owner, create(owner, [reading(name)]), "variable-refused", runs=False)


def test_a_name_that_looks_like_a_key_is_resolved_and_never_shown(langflow_redis, owner):
    flow_id = create(owner, [reading(name := "sk-0123456789abcdef0123456789")])
    assert name not in json.dumps(expect(owner, flow_id, "variable-missing", runs=False))
    assert name not in langflow_redis.redis.get(f"flow-assembler:tenant:{owner.id}:latest:{flow_id}")
    add_variable(owner, name)
    expect(owner, flow_id, runs=True)


def test_a_variable_that_is_applied_to_a_required_field_fills_it(owner):
    code = running("def join(self) -> Message:\n    return Message(text=self.text[0])")
    flow_id = create(owner, [node("Reader-a", code=code, fields={"text": field(required=True, display_name="Team")})])
    assert "required-input-missing" in {found["code"] for found in owner.verdict(flow_id)["diagnostics"]}
    assert owner.run(flow_id).status_code == 500
    add_variable(owner, unique("TEAM"), fields=["Team"])
    assert "required-input-missing" not in {found["code"] for found in expect(owner, flow_id, runs=True)["diagnostics"]}


@pytest.fixture
def chat(langflow, owner, model_server):
    """Makes a flow with a Language Model, in a Langflow where the owner has no key."""

    def make(**key):
        model = shipped_node("Model-a", "LanguageModelComponent", input_value="Hello")
        template = model["data"]["node"]["template"]
        template["model"]["value"] = [{"name": MODEL, "provider": "OpenAI", "metadata": {}}]
        template["api_key"] |= {"show": True} | key
        return create(owner, *answering(model, "text_output"))

    def forget_keys():
        for each in owner.call("GET", "variables/"):
            if each["name"] == "OPENAI_API_KEY" or each["default_fields"]:
                owner.call("DELETE", f"variables/{each['id']}")

    with langflow.patched(NO_KEY_IN_THE_ENVIRONMENT):
        forget_keys()
        yield make
        forget_keys()


def test_a_providers_key_may_come_from_the_field_or_from_its_own_variable(owner, chat):
    name = unique("MY_KEY")
    plain, named, typed = chat(), chat(value=name), chat(value="sk-typed", load_from_db=False)
    assert "Settings > Model Providers" in findings(expect(owner, plain, "provider-key-missing", runs=False))[0]["hint"]
    assert name in findings(expect(owner, named, "provider-key-missing", runs=False))[0]["message"]
    expect(owner, typed, runs=True)
    variable_id = add_variable(owner, name, "sk-mine", "Credential")
    expect(owner, named, runs=True)
    owner.call("DELETE", f"variables/{variable_id}")
    add_variable(owner, "OPENAI_API_KEY", "sk-mine", "Credential")
    expect(owner, plain, runs=True)
    expect(owner, named, "variable-missing", runs=True)


def test_a_providers_key_may_be_applied_to_the_field(owner, chat):
    flow_id = chat(load_from_db=False, display_name="The key")
    expect(owner, flow_id, "provider-key-missing", runs=False)
    add_variable(owner, unique("APPLIED"), "sk-mine", "Credential", ["The key"])
    expect(owner, flow_id, runs=True)


def upload(user):
    return user.call("POST", "../v2/files", files={"file": (f"{unique('notes')}.txt", b"Some words")})


def reading_file(path, **values):
    reader = shipped_node("File-a", "File", **values)
    reader["data"]["node"]["template"]["path"]["file_path"] = [path]
    return answering(reader, "message")


def test_an_upload_that_is_deleted_is_missed(inventory, owner):
    uploaded = upload(owner)
    flow_id = create(owner, *reading_file(uploaded["path"]))
    expect(owner, flow_id, runs=True)
    owner.call("DELETE", f"../v2/files/{uploaded['id']}")
    published(inventory, owner, flow_id, lambda each: not each.runnable)
    expect(owner, flow_id, "file-missing", runs=False)


def test_a_flows_own_upload_is_missed_too_though_it_has_no_row(inventory, owner):
    flow_id = create(owner, *echo())
    path = owner.call("POST", f"files/upload/{flow_id}", files={"file": ("notes.txt", b"Some words")})["file_path"]
    owner.save(flow_id, flow(*reading_file(path)))
    expect(owner, flow_id, runs=True)
    owner.call("DELETE", f"files/delete/{path}")
    expect(owner, flow_id, "file-missing", runs=False)
    published(inventory, owner, flow_id, lambda each: not each.runnable)


def test_another_users_upload_is_refused_in_the_same_words_whether_or_not_it_is_there(owner, author):
    uploaded = upload(author)
    flow_id = create(owner, *reading_file(uploaded["path"]))
    before = expect(owner, flow_id, "file-missing", runs=False)
    author.call("DELETE", f"../v2/files/{uploaded['id']}")
    assert owner.verdict(flow_id)["diagnostics"] == before["diagnostics"]


def test_a_storage_that_fails_raises_no_alarm_and_is_not_passed_over(langflow, owner):
    flow_id = create(owner, *reading_file(upload(owner)["path"]))
    owner.verdict(flow_id)
    failing = "from langflow.services.deps import get_storage_service as get\n"
    with langflow.patched(failing + "patch(get(), 'build_full_path', None)\npatch(get(), 'list_files', None)"):
        verdict = owner.verdict(flow_id)
    assert ([found["code"] for found in findings(verdict)], verdict["runnable"]) == (["not-looked-up"], True)


@pytest.fixture
def mcp_server():
    with McpServer() as server:
        yield server


def test_an_mcp_server_must_be_set_up_unless_the_flow_carries_it(owner, mcp_server):
    def using(**server):
        return create(owner, *answering(shipped_node("MCP-a", "MCPTools", mcp_server=server, tool="greet"), "response"))

    name, config = unique("tools").lower(), {"url": mcp_server.url}
    flow_id = using(name=name)
    expect(owner, flow_id, "mcp-server-missing", runs=False)
    expect(owner, using(name=name, config=config), runs=True)
    owner.call("POST", f"../v2/mcp/servers/{name}", config)
    requests = len(mcp_server.requests)
    assert (findings(owner.verdict(flow_id)), len(mcp_server.requests)) == ([], requests)
    expect(owner, flow_id, runs=True)


def test_a_knowledge_base_must_be_the_owners(langflow, owner, author):
    name = unique("handbook").lower()
    search = shipped_node("Knowledge-a", "KnowledgeBase", knowledge_base=name, search_query="Hello")
    flow_id = create(owner, *answering(search, search["data"]["node"]["outputs"][-1]["name"]))
    model = {"name": "text-embedding-3-small", "provider": "OpenAI", "metadata": {}}
    base = {"name": name, "embedding_provider": "OpenAI", "embedding_model": model["name"], "model_selection": model}
    with langflow.patched(EMBEDDINGS):
        author.call("POST", "knowledge_bases", base)
        expect(owner, flow_id, "knowledge-base-missing", runs=False)
        owner.call("POST", "knowledge_bases", base)
        expect(owner, flow_id, runs=True)


def test_a_memory_base_must_be_attached_to_the_flow(langflow, owner):
    search = shipped_node("Memory-a", "MemoryBase", memory_base=(name := unique("memory")), search_query="")
    flow_id = create(owner, *answering(search, "retrieve_data"))
    with langflow.patched(EMBEDDINGS):
        expect(owner, flow_id, "knowledge-base-missing", runs=False)
        owner.call("POST", "memories", {"name": name, "flow_id": flow_id, "embedding_model": "text-embedding-3-small"})
        expect(owner, flow_id, runs=True)


@since(1, 13)
def test_a_connection_must_be_there_and_signed_in(inventory, owner):
    name = unique("work").lower()
    account = field(f"example/{name}", "connection_ref", required=True, provider="example")
    flow_id = create(owner, [node("Mail-a", code=CONNECTED, fields={"account": account})])
    expect(owner, flow_id, "connection-missing", runs=False)
    connection = {"provider_key": "example", "name": name, "display_name": "Work", "credentials": {"access_token": "t"}}
    made = owner.call("POST", "connections", connection | {"executing_identity": {"identity": "user_delegated"}})
    expect(owner, flow_id, runs=True)
    owner.call("POST", f"connections/{made['id']}/revoke")
    published(inventory, owner, flow_id, lambda each: "not signed in" in str(each.findings))
    expect(owner, flow_id, "connection-missing", runs=False)


def importing(module, place):
    if place == "top":
        return f"import {module}\n{CODE}"
    nested = "" if place == "method" else "if self.text == '':\n    "
    body = textwrap.indent(f"{nested}import {module}\nreturn Message(text='done')", "    ")
    return running(f"def join(self) -> Message:\n{body}")


@pytest.mark.parametrize("place", ["top", "method"])
def test_a_module_that_only_the_worker_has_is_not_fine(langflow, owner, place):
    flow_id = create(owner, [node("Step-a", code=importing("sortedcontainers", place))])
    # That is how Python marks a module as not to be found.
    with langflow.patched("import sys\npatch.__self__.setitem(sys.modules, 'sortedcontainers', None)"):
        expect(owner, flow_id, "langflow-lacks-package", runs=False)
    expect(owner, flow_id, runs=True)


@pytest.mark.parametrize("place", ["top", "method", "branch"])
def test_a_module_that_only_the_worker_lacks_is_not_broken(langflow, inventory, owner, tmp_path, place):
    (tmp_path / f"{(module := unique('acme').lower())}.py").touch()
    flow_id = create(owner, [node("Step-a", code=importing(module, place))])
    (found,) = owner.verdict(flow_id)["diagnostics"]
    assert found["code"] == {"top": "missing-package", "method": "run-needs-package", "branch": "dry-run-failed"}[place]
    assert ("worker" in found["hint"], "Langflow" in found["hint"] or "flows run" in found["hint"]) == (True, True)
    assert owner.run(flow_id).status_code != 200
    with langflow.patched(f"import sys\npatch(sys, 'path', [*sys.path, {str(tmp_path)!r}])"):
        verdict = expect(owner, flow_id, "worker-lacks-package", runs=True)
        assert (verdict["status"], len(verdict["diagnostics"])) == ("assembled", 1)
        published(
            inventory, owner, flow_id, lambda each: (each.status, each.codes) == ("assembled", ["worker-lacks-package"])
        )


def test_status_and_a_superusers_page_say_how_langflow_and_the_workers_differ(langflow, langflow_redis, admin, owner):
    def status():
        return json.loads(commands.call("status", "--json", redis_url=langflow_redis.url).stdout)

    versions = "from flow_assembler.catalog.setup import _versions\npatch.__self__.setitem(_versions(), 'lfx', '0.1')"
    with langflow.patched(versions), langflow.configured(block_code_interpreter_components=True):
        now = eventually(lambda: len((now := status())["differences"]) == 3 and now, 20, 0.3)
        pages = [user.http.get("flow-assembler/").text for user in (admin, owner)]
    names = ["LANGFLOW_BLOCK_CODE_INTERPRETER_COMPONENTS", "LANGFLOW_SSRF_ALLOWED_HOSTS", "lfx"]
    assert [each["name"] for each in now["differences"]] == names
    for words in (f"{names[0]} is true in Langflow, and false on a worker.", "lfx 0.1 and 1."):
        assert [words in text for text in (" ".join(now["warnings"]), *pages)] == [True, True, False]
