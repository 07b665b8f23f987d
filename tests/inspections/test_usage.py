import pytest

from flow_assembler.catalog.packages import distribution_of
from flow_assembler.model.usage import Usage, variable_name
from tests.support.builder import CODE, edge, field, group, node
from tests.support.shortcuts import structure

IMPORTS = "import os, yaml\nfrom google.cloud import bigquery\nfrom langflow.io import Output\n"
MODEL = [{"name": "gpt-4o-mini", "provider": "OpenAI"}]
HEADERS = field([{"key": "a", "value": "TOKEN"}], "table", table_schema=[{"name": "value", "load_from_db": True}])
NODES = [
    node("Ask-1", fields={"model": field(MODEL, "model"), "key": field("MY_KEY", password=True, load_from_db=True)}),
    group("g", [node("Fetch-1", code=IMPORTS + CODE, fields={"model_name": field("llama3"), "headers": HEADERS})]),
]
USED = Usage(
    components=["Ask", "Fetch"],
    models=["gpt-4o-mini", "llama3"],
    variables=["MY_KEY", "TOKEN"],
    packages=["google-cloud-bigquery", "langchain-openai", "pyyaml"],
)


def test_an_outcome_lists_what_its_flow_uses_inside_groups_too():
    assert structure(NODES).uses == USED


def test_a_rejected_flow_is_read_as_far_as_it_can_be():
    outcome = structure([*NODES, {"id": "broken"}, node("Ask-2", code="(")], [edge("gone", "Ask-1")])
    assert (outcome.status, outcome.uses) == ("rejected", USED)


def test_a_link_or_a_hidden_field_overrides_what_the_panel_holds():
    fields = {
        "model": field(MODEL, "model", input_types=["Message"]),
        "text": field("OLD", load_from_db=True, input_types=["Message"]),
        "model_name": field("unused", show=False),
    }
    outcome = structure([node("a"), node("b", fields=fields)], [edge("a", "b", "model"), edge("a", "b")])
    assert outcome.uses == Usage(components=["a", "b"])


@pytest.mark.parametrize(
    "key", ["sk-proj-abcdef", "AIzaSyAbCdEfGhIjKlMnOpQrSt", "f47ac10b-58cc-4372-a567-0e02b2c3d479", "redis://u:p@host"]
)
def test_a_key_in_a_field_that_is_marked_as_bound_is_not_taken_for_a_name(key):
    assert variable_name(field(key, load_from_db=True)) is None


def test_an_installed_module_is_traced_to_its_package():
    assert distribution_of("markdown_it.main") == "markdown-it-py"


@pytest.mark.parametrize("statement", ["from .connection import x", "from ..yaml.a import x", "from . import helpers"])
def test_a_relative_import_names_no_package(statement):
    in_method = CODE.replace("        return", f"        {statement}\n        return")
    outcome = structure([node("a", code=f"{statement}\n{CODE}"), node("b", code=in_method)])
    assert outcome.uses.packages == []
    assert "run-needs-package" not in {found.code for found in outcome.diagnostics}


def test_no_import_becomes_an_option_of_pip():
    assert structure([node("a", code=f"import __pre, _e\n{CODE}")]).uses.packages == ["e", "pre"]
