import pytest
from hypothesis import given
from hypothesis import strategies as st

from flow_assembler.assembly import assemble
from tests.inspections.proof import judged, run
from tests.support.builder import codes, edge, flow, group, node, proxied
from tests.support.samples import part_of, prompt
from tests.support.shortcuts import structure
from tests.support.strategies import seeded


@pytest.mark.parametrize(
    ("template", "double", "says"),
    [
        ("Hello {who}", False, "Hello moon"),
        ('{{"who": "{who!r:>7}"}}', False, '{"who": " \'moon\'"}'),
        ('{"who": {"is": "{{who}}"} }', True, '{"who": {"is": "moon"} }'),
        ("Hello {{ and {who}", True, "Hello {{ and {who}"),
    ],
)
def test_a_sound_template_gets_no_warning(template, double, says):
    assert judged([prompt(template, double=double, who="moon")])[1].says("Prompt-1") == says


@pytest.mark.parametrize(
    "template", ['{"a": {"b": 1}}', '{"a": 1}', "{ who }", "{who", "who}", "{}", "{who.age}", "{who:d}"]
)
def test_a_template_in_single_braces_that_cannot_be_read(template):
    (found,), _ = judged([prompt(template, who="moon")], warns=["prompt-invalid"], fails=True)
    assert (found.field, found.hint.startswith("Double each brace")) == ("template", True)


@pytest.mark.parametrize("template", ["{{#who}}x{{/who}}", "{{ who }}", "{{{who}}}", '{{"a": 1}}'])
def test_a_template_in_double_braces_that_cannot_be_read(template):
    judged([prompt(template, double=True, who="moon")], warns=["prompt-invalid"], fails=True)


def test_a_variable_with_no_field():
    (found,), _ = judged([prompt("{who} {place} {time}", who="moon")], warns=["prompt-variable-unbound"], fails=True)
    assert found.message.endswith("'place', 'time'.")
    _, ran = judged([prompt("Hello {{place}}!", double=True)], warns=["prompt-variable-unbound"])
    assert ran.says("Prompt-1") == "Hello !"


def test_a_hidden_field_fills_no_variable_unless_it_is_linked():
    saved = prompt("Hello {who}", who="moon")
    part_of(saved)["template"]["who"]["show"] = False
    judged([saved], warns=["prompt-variable-unbound"], fails=True)
    assert (
        judged([node("Name-1", "sun"), saved], [edge("Name-1", "Prompt-1", "who")])[1].says("Prompt-1") == "Hello sun"
    )


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("code", {}),
        ("template", {}),
        ("_who", {}),
        ("output_parser", {}),
        ("cls", {"cls": "x"}),
        ("config", {"config": "x"}),
    ],
)
def test_a_reserved_name(name, fields):
    judged([prompt(f"Review {{{name}}}", **fields)], warns=["prompt-variable-reserved"], fails=True)


def test_an_underscore_name_is_left_empty_unless_a_program_has_filled_it():
    assert judged([prompt("Hi {_who}!", _who="")], warns=["prompt-variable-reserved"])[1].says("Prompt-1") == "Hi !"
    assert judged([prompt("Hi {_who}!", _who="moon")])[1].says("Prompt-1") == "Hi moon!"


def test_a_variable_that_is_named_like_an_attribute():
    judged([prompt("It is {status}", status="late")], warns=["input-shadowed"], fails=True)


def test_the_template_that_a_group_passes_down_is_the_one_inspected():
    box = group("Box-g", [prompt("Fine")], fields={"t": proxied("Prompt-1", "template", "{place}", type="prompt")})
    assert [(found.code, found.vertex_id) for found in structure([box]).diagnostics] == [
        ("prompt-variable-unbound", "Prompt-1")
    ]


@seeded(30)
@given(
    st.lists(st.sampled_from([*"{}{}:!. _", "{{", "}}", "{who}", "who", "x"]), min_size=1, max_size=6), st.booleans()
)
def test_a_template_is_not_runnable_exactly_where_lfx_fails(pieces, double):
    saved = flow([prompt("".join(pieces), double=double, who="moon")])
    outcome = assemble(saved, instantiate=False)
    assert outcome.runnable == (run(saved).error is None), codes(outcome)
