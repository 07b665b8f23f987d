"""The flows that are measured. All are made of the installed packages' flows and components."""

import uuid
from functools import cache
from itertools import cycle, pairwise

import orjson

from tests.support.builder import flow, group
from tests.support.installed import shipped_edge, shipped_node, starter_flows

# A type, the input that takes a message, and the output that gives one.
_STAGES = (
    ("CombineText", "text1", "combined_text"),
    ("ConditionalRouter", "input_text", "true_result"),
    ("ChatOutput", "input_value", "message"),
)
_GROUP_SIZE = 5


def lfx_assembles(payload, **options):
    from lfx.graph import Graph

    return Graph.from_payload(orjson.loads(payload)["data"], **options)


@cache
def loadable_starters():
    """The starter flows that lfx loads with the installed packages."""
    loadable = {}
    for name, payload in starter_flows().items():
        try:
            lfx_assembles(payload)
        except Exception:
            continue
        loadable[name] = payload
    return loadable


def renewed(payload, vertices=None):
    """The flow with a value never seen before in each vertex, or in the first so many."""
    saved = orjson.loads(payload)
    for node in list(_components(saved))[:vertices]:
        _renew(node["template"])
    return orjson.dumps(saved)


def with_unseen_code(payload, comment=None):
    """As if another release had saved it: every source differs from the shipped one, by a comment."""
    saved = orjson.loads(payload)
    comment = comment or uuid.uuid4().hex
    for node in _components(saved):
        node["template"]["code"]["value"] += f"\n# {comment}\n"
    return orjson.dumps(saved)


def source_count(payload):
    return len({node["template"]["code"]["value"] for node in _components(orjson.loads(payload))})


def chain(size):
    return orjson.dumps(flow(*_chain(size)))


def fan_in(size):
    sink = shipped_node("Sink-1", "SplitText")
    sink["data"]["node"]["template"]["data_inputs"]["list"] = True
    stages = _stages(size - 1)
    edges = [shipped_edge(node, output, sink, "data_inputs") for node, _, output in stages]
    return orjson.dumps(flow([*(node for node, _, _ in stages), sink], edges))


def groups(size):
    starts = range(0, size, _GROUP_SIZE)
    return orjson.dumps(flow(group(f"Group-{start}", *_chain(_GROUP_SIZE, start)) for start in starts))


def _chain(size, start=0):
    stages = _stages(size, start)
    edges = [
        shipped_edge(source, output, target, param) for (source, _, output), (target, param, _) in pairwise(stages)
    ]
    return [node for node, _, _ in stages], edges


def _stages(size, start=0):
    numbered = zip(range(start, start + size), cycle(_STAGES))
    return [(shipped_node(f"{type}-{number}", type), param, output) for number, (type, param, output) in numbered]


def _components(saved):
    for node in saved["data"]["nodes"]:
        if node["type"] != "noteNode":
            component = node["data"]["node"]
            yield from _components(component["flow"]) if component.get("flow") else [component]


def _renew(template):
    fields = [field for field in template.values() if isinstance(field, dict)]
    free_text = [
        field
        for field in fields
        if field.get("type") in ("str", "prompt", "query", "other")
        and isinstance(field.get("value"), str)
        and not (field.get("options") or field.get("load_from_db"))
    ]
    if free_text:
        min(free_text, key=lambda field: field["type"] == "other")["value"] += uuid.uuid4().hex
    else:
        next(field for field in fields if field.get("type") == "int")["value"] = uuid.uuid4().int >> 80
