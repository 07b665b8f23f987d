import pytest

from flow_assembler.model.errors import RestoreError
from flow_assembler.model.redaction import redact
from flow_assembler.runtime.restore import restore
from tests.support.builder import codes, field, group, node, proxied, running
from tests.support.shortcuts import built, structure

SECRET = "zq7-Kx41vb9TTe0wPl5mmR2"


def quoting(expression, secret=SECRET, **marks):
    code = running(f"""
        def __init__(self, **options):
            import json, urllib.parse
            key = options["_parameters"]["key"]
            raise ValueError({expression})
    """)
    return node("Mine-1", code=code, fields={"key": field(secret, **marks or {"password": True})})


@pytest.mark.parametrize(
    "expression",
    [
        "'bad ' + key",
        "options['_parameters']",
        "key[:10] + '...'",
        "key.encode()",
        "'x' * 550 + key",
        "'x' * 4950 + key",
    ],
)
def test_an_exception_that_quotes_a_secret_does_not_show_it(expression):
    outcome = built([quoting(expression)])
    assert codes(outcome) == ["component-error"]
    assert SECRET[:4].encode() not in outcome.to_json()


@pytest.mark.parametrize(
    "expression", ["key", "repr(key)", "ascii(key)", "key.encode()", "json.dumps(key)", "urllib.parse.quote(key)"]
)
@pytest.mark.parametrize("secret", ["pin", "hunter2", "zq\\nKx", 'z"q\\K', "zqüKxé", "z'q\"K"])
def test_short_and_escaped_secrets_are_hidden(secret, expression):
    (found,) = built([quoting(expression, secret)]).diagnostics
    assert found.message.rpartition("its code: ")[2].strip("b'\".") == "***"


@pytest.mark.parametrize("input_type", ["SecretStrInput", "MultilineSecretInput"])
def test_an_inputs_class_marks_a_secret_too(input_type):
    assert built([quoting("key", _input_type=input_type)]).diagnostics[0].message.endswith(": ***.")


def test_another_vertexs_secret_is_hidden():
    nodes = [node("Holder-1", fields={"key": field(SECRET, password=True)}), quoting(repr(SECRET), "other")]
    assert built(nodes).diagnostics[0].message.endswith(": ***.")


def test_a_secret_stays_one_when_a_group_supplies_it():
    box = group("Box-g", [quoting("key", "")], fields={"k": proxied("Mine-1", "key", SECRET)})
    assert built([box]).diagnostics[0].message.endswith(": ***.")


@pytest.mark.parametrize("saved", [field([SECRET], "int"), field(SECRET, "table"), field(SECRET, "nonsense")])
def test_the_pipelines_own_messages_quote_no_value(saved):
    outcome = structure([node("Mine-1", fields={"key": saved})])
    assert outcome.status == "rejected"
    assert SECRET.encode() not in outcome.to_json()


def test_the_graph_holds_the_secret_but_its_printed_forms_do_not():
    outcome = built([node("Mine-1", "plain", fields={"key": field(SECRET, password=True)})])
    assert outcome.graph.vertices[0].params["key"].value == SECRET
    assert SECRET not in repr(outcome) + repr(outcome.graph)
    assert SECRET.encode() not in redact(outcome).to_json()
    assert redact(outcome).graph.vertices[0].params["text"].value == "plain"


def test_restore_hides_a_secret_that_was_given_at_run_time():
    graph = structure([quoting("key", "saved")]).graph.with_params("Mine-1", {"key": SECRET}).graph
    with pytest.raises(RestoreError, match=r"\*\*\*") as raised:
        restore(graph)
    assert SECRET not in str(raised.value)
    assert raised.value.__suppress_context__


@pytest.mark.parametrize(
    ("value", "marks", "is_shown"),
    [
        ("OPENAI_API_KEY", {"load_from_db": True}, True),
        ("OPENAI_API_KEY", {}, False),
        (SECRET, {"load_from_db": True}, False),
        ("OPENAI_API_KEY", {"load_from_db": True, "default": SECRET}, False),
    ],
)
def test_a_variables_name_is_no_secret_but_a_key_in_its_place_is(value, marks, is_shown):
    saved = quoting("key", value, password=True, **marks)
    assert (value in built([saved]).diagnostics[0].message) == is_shown
    printed = redact(structure([saved])).graph.to_json().decode()
    assert (value in printed, SECRET in printed) == (is_shown, False)


def test_a_value_that_overrides_a_variable_is_a_secret():
    outcome = structure([quoting("key", "OPENAI_API_KEY", password=True, load_from_db=True)])
    graph = outcome.graph.with_params("Mine-1", {"key": "hunter"}).graph
    assert b"hunter" not in redact(outcome.model_copy(update={"graph": graph})).to_json()
