"""Langflow's policy holds for the workers too, and our variables are not a flow's to read."""

import uuid

from tests.harness import commands
from tests.harness.langflow import since
from tests.harness.processes import eventually
from tests.support.builder import as_the_editor_saves, chain, edge, field, flow, group, node, proxied, running


def tattling(mark):
    """Code that leaves a mark wherever it is executed unconfined. A worker counts it as `instantiated`."""
    return running(f"import os\nif 'flow-assembler-' not in os.environ['HOME']:\n    open({str(mark)!r}, 'a').close()")


def shipped(user, component_type, node_id):
    """A node with the code that this server ships."""
    component = next(each[component_type] for each in user.call("GET", "all").values() if component_type in each)
    return {"id": node_id, "type": "genericNode", "data": {"id": node_id, "type": component_type, "node": component}}


def errors(verdict):
    return [(found["code"], found["vertex_id"]) for found in verdict["diagnostics"] if found["severity"] == "error"]


def test_admin_only_keeps_an_ordinary_users_code_from_the_workers(
    langflow, langflow_redis, author, admin, latest, tmp_path
):
    code, chat = tattling(mark := tmp_path / "ran"), shipped(author, "ChatInput", "ChatInput-a")
    nodes = [chat, node("Own-a", code=code), group("Group-a", [node("ChatInput-b", code=code)])]
    custom = flow(nodes, [edge("Own-a", "Gone-a")])
    with langflow.configured(custom_component_admin_only=True):
        refused, allowed = author.create(custom), author.create(flow([chat]))
        verdict = author.verdict(refused)
        assert errors(verdict)[:2] == [("custom-code-forbidden", "Own-a"), ("custom-code-forbidden", "ChatInput-b")]
        assert [code for code, _ in errors(verdict)[2:]] == ["unknown-vertex"]
        assert "only a superuser may run custom code" in verdict["diagnostics"][0]["message"]
        assert author.verdict(allowed)["status"] == "assembled"

        plain = author.create(chain(1, code=code))
        assert author.verdict(plain)["status"] == "rejected"
        settings = {"redis_url": langflow_redis.url, "langflow_api_key": author.key}
        warmed = commands.lines(commands.call("warm", "--langflow-url", langflow.url, "--json", **settings))
        assert [errors(line) for line in warmed if line["origin"] == plain] == [[("custom-code-forbidden", "Step-0")]]
        assert (mark.exists(), latest(author, plain).instantiated) == (False, 0)
        assert admin.verdict(admin.create(chain(1, code=tattling(tmp_path / "other"))))["status"] == "assembled"
    assert author.verdict(plain)["status"] == "assembled"
    assert latest(author, plain).instantiated == 1


def test_admin_only_holds_for_code_that_a_group_puts_into_a_shipped_component(langflow, author, latest, tmp_path):
    member = as_the_editor_saves(shipped(author, "ChatInput", "ChatInput-a"))
    member["data"]["node"]["template"]["code"]["proxy"] = {"id": "gone", "field": "x"}
    inner = as_the_editor_saves(group("Inner-a", [member], fields={"x": proxied("ChatInput-a", "code")}))
    fields = {"x": proxied("Inner-a", "x", tattling(tmp_path / "ran"))}
    with langflow.configured(custom_component_admin_only=True):
        flow_id = author.create(flow([as_the_editor_saves(group("Outer-a", [inner], fields=fields))]))
        assert errors(author.verdict(flow_id)) == [("custom-code-forbidden", "ChatInput-a")]
        assert latest(author, flow_id).instantiated == 0
        author.call("DELETE", f"flows/{flow_id}")
    assert not (tmp_path / "ran").exists()


@since(1, 12)
def test_a_component_that_the_catalog_blocks_is_refused_even_after_the_save(
    langflow_redis, author, admin, latest, tmp_path
):
    """Langflow refuses to save such a flow, but keeps those that it has."""
    mark = tmp_path / "ran"
    flow_id = author.create(flow([node("Banned-a", code=tattling(mark)), node("Step-a")]))
    assert author.verdict(flow_id)["status"] == "assembled"
    admin.call("PUT", "catalog-policy/components", {"blocked": ["Banned"]})
    try:
        verdict = author.verdict(flow_id)
        assert errors(verdict) == [("blocked-component", "Banned-a")]
        assert "catalog policy" in verdict["diagnostics"][0]["message"]

        langflow_redis.redis.delete(*langflow_redis.redis.keys(f"*:{author.id}:[eil]*"))  # Entries, instances, pointers
        langflow_redis.redis.delete(*eventually(lambda: langflow_redis.redis.keys("*:checked")))
        assert (errors(author.verdict(flow_id)), latest(author, flow_id).instantiated) == (errors(verdict), 0)
        assert not mark.exists()
    finally:
        admin.call("PUT", "catalog-policy/components", {"blocked": []})
    assert (author.verdict(flow_id)["status"], latest(author, flow_id).instantiated) == ("assembled", 2)


def test_a_flow_cannot_print_our_variables(langflow, langflow_redis, author):
    def printed(variable):
        saved = flow([node("Step-a", fields={"text": field(variable, load_from_db=True)})], name=uuid.uuid4().hex)
        return author.run(author.create(saved), {"output_type": "debug"}).text

    assert langflow.env["no_proxy"] in printed("no_proxy")
    assert langflow_redis.url not in printed("FLOW_ASSEMBLER_REDIS_URL")
