"""An import whose module has moved. Each known move is tried, and the proof tells which one is right here."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from flow_assembler.fixes.code import faulty_code, lines_of
from flow_assembler.fixes.moves import FaultyFlow, Move, Workshop

_CODES = ("missing-package", "component-error", "run-needs-package", "dry-run-failed")
# A pattern for the old module, and where it went.
_MOVED = (
    (r"langchain(_core)?\.pydantic_v1$", "pydantic"),
    (r"langchain\.text_splitter$", "langchain_text_splitters"),
    (r"langchain\.docstore\.document$", "langchain_core.documents"),
    (r"langchain\.schema(?=\.)", "langchain_core"),
    (r"langchain(?=\.)", "langchain_core"),
    (r"langchain(?=\.)", "langchain_classic"),
    (r"langchain(?=\.)", "langchain_community"),
    (r"langchain(_community)?\.(chat_models|llms|embeddings)(\.openai)?$", "langchain_openai"),
    (r"langflow(?=\.)", "lfx"),
    (r"(langflow|lfx)\.components\.agents\b", "lfx.components.models_and_agents"),
    (r"(langflow|lfx)\.components\.(inputs|outputs)\b", "lfx.components.input_output"),
    (r"(langflow|lfx)\.components\.data\b", "lfx.components.data_source"),
    (r"(langflow|lfx)\.components\.logic\b", "lfx.components.flow_controls"),
)


def propose(flow: FaultyFlow) -> Iterator[Move]:
    for place, tree, findings in faulty_code(flow, *_CODES):
        imports = {each.lineno: each.module for each in ast.walk(tree) if isinstance(each, ast.ImportFrom)}
        for found in findings:
            if found.line and (old := imports.get(found.line)):
                for new in dict.fromkeys(re.sub(f"^{was}", now, old) for was, now in _MOVED if re.match(was, old)):
                    move = partial(_redirect, place.id, found.line, old, new)
                    yield Move("moved-imports", place.id, place.name, move, [found], is_guess=True)


def _redirect(vertex_id: str, line: int, old: str, new: str, shop: Workshop) -> list[str]:
    place = shop.canvas.places[vertex_id]
    lines = lines_of(place.code)
    lines[line - 1], count = re.subn(rf"\b(from\s+){re.escape(old)}(?=\s)", rf"\g<1>{new}", lines[line - 1], count=1)
    place.set_code("".join(lines))
    return [f"line {line} of its code now imports from {new}, since {old} has moved"] * count
