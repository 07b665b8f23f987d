"""For each code that `assemble` can give, a flow that gives it. messages.txt holds their messages."""

from flow_assembler.assembly import assemble
from tests.support.builder import CODE, edge, field, group, loop_back, node, output, running
from tests.support.installed import shipped_edge, shipped_node
from tests.support.samples import coded, outdated, part_of, prompt, taking, tool
from tests.support.shortcuts import built

PAIR = [node("Ask-1"), node("Reply-1")]
OFF = {"allow_custom_components": False}
FIRST_CLASS = CODE.replace("Words", "Draft")


def with_field(name, saved, **settings):
    return built([node("Ask-1", fields={name: saved})], **settings)


def with_code(code, **options):
    return built([node("Ask-1", code=code, **options)])


def bare_edge():
    return {"source": "Ask-1", "target": "Reply-1"} | edge("Ask-1", "Reply-1")["data"]


def loop(*, data, closed):
    rows, repeat = node("Rows-1"), shipped_node("Loop-1", "LoopComponent")
    edges = [edge("Rows-1", "Loop-1", "data")] if data else []
    return built([rows, repeat], edges + ([loop_back("Rows-1", "Loop-1", "item")] if closed else []))


def with_renamed_output():
    saved = outdated("Output-1", "ChatOutput", input_value="Hi")
    part_of(saved)["outputs"][0]["name"] = "reply"
    return built([saved])


def with_wider_input():
    source, saved = shipped_node("Input-1", "ChatInput"), outdated("Output-1", "ChatOutput")
    part_of(saved)["template"]["input_value"]["input_types"].append("Tool")
    part_of(source)["outputs"][0]["types"] = ["Tool"]
    return built([source, saved], [shipped_edge(source, "message", saved, "input_value")], **OFF)


def chat(*, joined=True, frozen=False):
    start, end = shipped_node("ChatInput-1", "ChatInput"), shipped_node("ChatOutput-1", "ChatOutput", input_value="Hi")
    part_of(end)["frozen"] = frozen
    return built([start, end], [shipped_edge(start, "message", end, "input_value")] if joined else [])


def with_flag_in_group():
    return built([group("Group-1", PAIR[:1], fields={"flag": True})])


EXAMPLES = {
    "invalid-json": lambda: assemble("{"),
    "not-a-flow": lambda: assemble({"data": None}),
    "limit-exceeded": lambda: built(PAIR, max_vertices=1),
    "malformed-node": lambda: built([{"id": "Ask-1"}]),
    "duplicate-node-id": lambda: built([node("Ask-1"), node("Ask-1")]),
    "malformed-edge": lambda: built(PAIR, [{"source": "Ask-1", "target": "Reply-1"}]),
    "edge-repaired": lambda: built(PAIR, [bare_edge()]),
    "group-proxy-broken": lambda: built(
        [group("Group-1", PAIR[1:]), PAIR[0]], [edge("Ask-1", "Group-1", proxy=("Gone-1", "text"))]
    ),
    "group-output-guessed": lambda: built([group("Group-1", PAIR), node("Show-1")], [edge("Group-1", "Show-1")]),
    "group-repaired": with_flag_in_group,
    "component-migrated": lambda: built([node("Search-1", type="DuckDuckGoSearchComponent")]),
    "component-name-ambiguous": lambda: built([node("Split-1", type="SplitTextComponent")]),
    "component-updated": lambda: built([outdated("Output-1", "ChatOutput", input_value="Hi")], **OFF),
    "blocked-component": lambda: built(PAIR, blocked_components=["Ask"]),
    "custom-code-forbidden": lambda: built([node("Ask-1")], **OFF),
    "unknown-vertex": lambda: built(PAIR, [edge("Ask-1", "Gone-1")]),
    "invalid-handles": lambda: built(PAIR, [edge("Ask-1", "Reply-1", gives=["Tool"])]),
    "no-matched-type": lambda: built(PAIR, [edge("Ask-1", "Reply-1", out="answer")]),
    "unknown-input": lambda: built(PAIR, [edge("Ask-1", "Reply-1", "txt")]),
    "input-type-mismatch": lambda: built(
        [PAIR[0], node("Reply-1", fields={"text": field(input_types=["Table"])})], [edge("Ask-1", "Reply-1")]
    ),
    "input-overfilled": lambda: built([*PAIR, node("Show-1")], [edge("Ask-1", "Show-1"), edge("Reply-1", "Show-1")]),
    "invalid-field-type": lambda: with_field("count", field("", "integer")),
    "invalid-field-value": lambda: with_field("count", field([], "int")),
    "unsafe-file-path": lambda: with_field("notes", field("", "file", file_path="../notes.txt")),
    "unusual-file-path": lambda: with_field("notes", field("", "file", file_path="docs/2025/notes.txt")),
    "required-input-missing": lambda: with_field("question", field(required=True)),
    "model-not-chosen": lambda: with_field("model", field("", "model", required=True)),
    "knowledge-base-not-chosen": lambda: built([shipped_node("Search-1", "KnowledgeBase")]),
    "no-answer": lambda: chat(joined=False),
    "frozen-behind-input": lambda: chat(frozen=True),
    "component-not-installed": lambda: built([node("Gone-1", edited=False, lf_version="1.0.19")]),
    "missing-code": lambda: with_code(""),
    "missing-package": lambda: with_code("import acme_sdk\n" + CODE),
    "component-error": lambda: with_code("from langchain.pydantic_v1 import BaseModel\n" + CODE),
    "stale-output": lambda: with_code(CODE, outputs=[output(method="join_words")]),
    "component-crashed": lambda: with_code(running("raise MemoryError")),
    "prompt-invalid": lambda: built([prompt('Answer as {"size": 3}')]),
    "prompt-variable-unbound": lambda: built([prompt("Hello {who}")]),
    "prompt-variable-reserved": lambda: built([prompt("Review {code}")]),
    "undefined-name": lambda: with_code(coded("return Message(text=textwrap.fill(self.text))")),
    "statement-skipped": lambda: with_code(coded(before="WORDS = {}\nWORDS.update(a=1)")),
    "wrong-base-class": lambda: with_code(CODE.replace("Component", "CustomComponent")),
    "other-class-taken": lambda: with_code(FIRST_CLASS + running("name = 'Ask'")),
    "input-shadowed": lambda: built([taking("Ask-1", "StrInput(name='name')", "name", field("books"))]),
    "input-not-in-code": lambda: built(
        [PAIR[0], node("Reply-1", fields={"texts": field(input_types=["Message"])})],
        [edge("Ask-1", "Reply-1", "texts")],
    ),
    "value-refused": lambda: built([taking("Ask-1", "IntInput(name='count')", "count", field("plenty", "int"))]),
    "value-misread": lambda: with_field("stream", field("false", "bool")),
    "file-outside-storage": lambda: with_field(
        "notes", field("", "file", file_path="/srv/notes.txt"), restrict_local_file_access=True
    ),
    "cycle-never-starts": lambda: built(
        [node("Start-1"), *PAIR],
        [edge("Start-1", "Ask-1"), edge("Ask-1", "Reply-1"), edge("Reply-1", "Ask-1", "parts")],
    ),
    "loop-without-data": lambda: loop(data=False, closed=True),
    "loop-not-closed": lambda: loop(data=True, closed=False),
    "tool-metadata-stale": lambda: built([tool("join_words")]),
    "run-needs-package": lambda: with_code(coded("import acme_sdk\nreturn Message(text=acme_sdk.ask())")),
    "replaced-code-misfits": with_wider_input,
    "component-outdated": lambda: built([outdated("Output-1", "ChatOutput", input_value="Hi")]),
    "component-update-breaks": with_renamed_output,
    "component-legacy": lambda: built([shipped_node("Join-1", "CombineText")]),
}
