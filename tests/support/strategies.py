"""Hypothesis strategies: any JSON, flows that assemble, and mutations of a flow."""

import copy
from itertools import count

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from flow_assembler.runtime.releases import installed_release
from tests.support.builder import as_the_editor_saves, edge, field, flow, group, loop_back, node, output


def seeded(examples):
    """Settings for a test that tries the same examples on every run."""
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


_KEYS = st.sampled_from(["a", "id", "name", "type", "data", "text", "key", "value", "nodes", "edges", "flow", "flows"])
_WORDS = st.sampled_from(["", "word", "two\\nlines", "12", "0.5", "grüße"])
_SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(-(2**63), 2**63), st.floats(allow_nan=False, allow_infinity=False), _WORDS
)
json_values = st.recursive(
    _SCALARS | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=6,
)

_ROWS = st.lists(st.dictionaries(_KEYS, _SCALARS, max_size=3), max_size=3)
_NUMBERS = _SCALARS | st.sampled_from(["nan", "-inf", " 7 ", "1e3", "1" * 25])
_MESSAGES = st.builds(dict, text=_WORDS) | st.builds(dict, data=st.builds(dict, text=_WORDS))
_MAPPINGS = (
    _ROWS
    | st.lists(st.builds(dict, key=_SCALARS, value=json_values), max_size=3)
    | st.dictionaries(_KEYS, json_values, max_size=2)
    | _SCALARS
)
_PLAIN_TYPES = "Any prompt mustache tab sortableList actionPicker duration auth connect connection_ref query mcp model"
# For each field type, values that can be converted to it.
FIELD_VALUES = {
    "str": json_values | st.lists(_WORDS | _MESSAGES, max_size=3),
    "bool": json_values,
    "int": _NUMBERS,
    "float": _NUMBERS,
    "slider": _NUMBERS,
    "dict": _MAPPINGS,
    "NestedDict": _MAPPINGS,
    "table": _ROWS | st.none(),
    "tools": _ROWS | st.none(),
    "code": _SCALARS | st.sampled_from(["[1, 'a']", "{1: 2}", "{1, 2}", "(1,)", "f(x)", "a b", "None", "b'x'"]),
    "file": _WORDS,
    **dict.fromkeys([*_PLAIN_TYPES.split(), "data_display", "other"], json_values),
}
for unknown in installed_release().unknown_field_types:
    del FIELD_VALUES[unknown]
_FLAGS = st.dictionaries(
    st.sampled_from(["required", "list", "load_from_db", "password", "advanced", "override_skip"]),
    st.just(True),
    max_size=3,
)
_EXTRAS = st.sampled_from([{}, {}, {}, {"show": False}, {"default": "fallback"}, {"default": 0}])
_COLUMNS = st.lists(st.builds(dict, name=_KEYS, load_from_db=st.booleans()), max_size=2)
_PATHS = st.sampled_from(["", "flow-1/a.txt", "a.txt"])


@st.composite
def fields(draw, field_type=None):
    """A template's field of this type, or of any."""
    field_type = field_type or draw(st.sampled_from(list(FIELD_VALUES)))
    saved = field(draw(FIELD_VALUES[field_type]), field_type, input_types=["Message"]) | draw(_FLAGS) | draw(_EXTRAS)
    if field_type == "other":
        saved.pop("override_skip", None)  # The two together are an error.
    if field_type == "file":
        saved["file_path"] = draw(st.lists(_PATHS.filter(bool), max_size=2) | _PATHS if saved["list"] else _PATHS)
    if field_type == "table":
        saved["table_schema"] = draw(_COLUMNS)
    return copy.deepcopy(saved)


_BASE_NAMES = st.sampled_from(["Step"] * 6 + ["ChatInput", "TextOutput", "Listen", "SharedState"])
_TEMPLATES = st.dictionaries(st.sampled_from(["first", "second", "model", "session_id"]), fields(), max_size=2)


@st.composite
def flows(draw, *, depth=2, cycles=True):
    """A flow that assembles, perhaps with warnings: groups to `depth`, cycles, parallel edges, every field type."""
    return flow(*_level(draw, count(), depth, cycles))


def _level(draw, numbers, depth, cycles):
    nodes = [
        _group(draw, numbers, depth, cycles) if depth and draw(st.integers(0, 2)) == 2 else _leaf(draw, numbers)
        for _ in range(draw(st.integers(1, 4)))
    ]
    positions = st.integers(0, len(nodes) - 1)
    pairs = draw(st.lists(st.tuples(positions, positions), max_size=6))
    return nodes, [_edge(draw, nodes[start], nodes[end]) for start, end in pairs if cycles or start < end]


def _leaf(draw, numbers):
    id = f"{draw(_BASE_NAMES)}-{next(numbers)}"
    outputs = [output(), output("also", ["Data", "Message"])]
    saved = node(id, draw(_WORDS), fields=draw(_TEMPLATES), outputs=outputs, frozen=draw(st.booleans()))
    return as_the_editor_saves(saved)


def _group(draw, numbers, depth, cycles):
    id = f"Group-{next(numbers)}"
    nodes, edges = _level(draw, numbers, depth - 1, cycles)
    entry, last = draw(st.sampled_from(nodes)), draw(st.sampled_from(nodes))
    name, inner = draw(st.sampled_from(_inputs(entry)))
    shown = copy.deepcopy(inner) | {"proxy": {"id": entry["id"], "field": name}}
    if name == "text":
        shown["value"] = draw(_WORDS)
    elif "proxy" in inner:
        # lfx loses a value that passes through two groups, so the component is given it as its own too.
        _innermost(entry, name)["value"] = copy.deepcopy(shown["value"])
    out = draw(st.sampled_from(_component(last)["outputs"]))["name"]
    outputs = {f"{last['id']}_{out}": (last["id"], out)}
    return group(id, nodes, edges, fields={f"{name}_{entry['id']}": shown}, outputs=outputs, frozen=draw(st.booleans()))


def _innermost(saved, name):
    """The component's field that a group's field stands for."""
    while proxy := (found := _component(saved)["template"][name]).get("proxy"):
        (saved,) = (each for each in _component(saved)["flow"]["data"]["nodes"] if each["id"] == proxy["id"])
        name = proxy["field"]
    return found


def _edge(draw, source, target):
    out = draw(st.sampled_from(_component(source)["outputs"]))["name"]
    takes = draw(st.sampled_from([["Message"], ["JSON", "Message"]]))
    if "flow" not in _component(target) and draw(st.integers(0, 5)) == 5:
        return loop_back(source["id"], target["id"], "also", out=out, takes=takes)
    name, saved = draw(st.sampled_from(_inputs(target)))
    proxy = (saved["proxy"]["id"], saved["proxy"]["field"]) if "proxy" in saved else None
    return edge(source["id"], target["id"], name, out=out, takes=takes, proxy=proxy)


def _component(saved):
    return saved["data"]["node"]


def _inputs(saved):
    return [(name, each) for name, each in _component(saved)["template"].items() if name not in ("_type", "code")]


@st.composite
def mutations(draw, saved):
    """A copy of the flow in which up to three parts are deleted, replaced, or overwritten with another part."""
    saved = copy.deepcopy(saved)
    choose = draw(st.randoms(use_true_random=True)).choice  # Evenly, where hypothesis would favour the first parts.
    for _ in range(draw(st.integers(1, 3))):
        if not (found := list(places(saved))):
            break
        (holder, key), (other, other_key) = choose(found), choose(found)
        match choose(["delete", "replace", "replace", "copy"]):
            case "delete":
                del holder[key]
            case "replace":
                holder[key] = draw(json_values)
            case "copy":
                holder[key] = copy.deepcopy(other[other_key])
    return saved


def places(value):
    """Each container in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])
