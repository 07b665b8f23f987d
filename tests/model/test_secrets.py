import pytest

from flow_assembler.model.errors import RestoreError
from flow_assembler.model.redaction import redact
from flow_assembler.runtime.running.restore import restore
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


def raising(statement, secret):
    code = running(f"""
        def __init__(self, **options):
            key = options["_parameters"]["key"]
            {statement}
    """)
    (found,) = built([node("Mine-1", code=code, fields={"key": field(secret, password=True)})]).diagnostics
    return found.message, found.hint


@pytest.mark.parametrize(
    ("statement", "secret"),
    [
        ("import absent_driver2", "postgresql+absent_driver2://me:Xk3v9Tq@db/main"),
        ("__import__(key.split('+')[1].split(':')[0])", "postgresql+absent_driver2://me:Xk3v9Tq@db/main"),
        ("import absent_server", "absent_server"),
        ("__import__('langchain_' + 'absent')", "absent"),
        ("import absent_driver2", "the package that provides it is not installed"),
        ("raise ValueError('no')", "component"),
        ("raise ValueError('no')", "my-ValueError-Langflow-77"),
        ("raise ValueError('no')", "14"),
        ("from collections import abc_absent", "x-collections-abc_absent-1"),
    ],
)
def test_our_own_words_and_the_names_of_modules_stay_readable(statement, secret):
    unrelated = "a+absent_driver2:" if "key.split" in statement else SECRET
    assert raising(statement, secret) == raising(statement.replace("key", repr(unrelated)), SECRET)
    assert "***" not in "".join(raising(statement, secret))


@pytest.mark.parametrize("secret", [SECRET, "Pass_Word", "hunter2", "aB3' dE5: fG7hI9", "eyJhbGciOi1.eyJzdW2Ii"])
@pytest.mark.parametrize("statement", ["__import__(key)", "raise ModuleNotFoundError(name=key)", "raise OSError(key)"])
def test_a_secret_is_hidden_where_a_name_would_stand(statement, secret):
    shown = "".join(raising(statement, secret)).lower().replace("-", "_")
    assert "***" in shown
    assert not any(piece.lower().replace("-", "_") in shown for piece in (secret[:6], secret[-6:]))


def test_a_secret_that_is_one_of_our_words_is_hidden_where_an_exception_quotes_it():
    message, hint = raising("raise ValueError('bad ' + key)", "component")
    assert message.endswith(": bad ***.")
    assert hint.startswith("Update the component ")
