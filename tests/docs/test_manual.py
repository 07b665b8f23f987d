"""The manual's examples run, and what it says of the code is current."""

import json
import re
import shlex

import httpx
import jsonschema
import pytest

from scripts.generate_docs import DOCS, generated
from tests.harness import commands
from tests.harness.processes import ROOT
from tests.harness.servers import ended

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, language)], ids=lambda it: it.name)


@pages_with("python")
def test_the_python_examples_run(page, served):
    done = commands.run_with_lfx("-c", "\n".join(blocks(page, "python")), cwd=ROOT, redis_url=served.url)
    assert done.returncode == 0


@pages_with("console")
def test_the_commands_print_what_is_shown(page, served):
    """A line of `...` stands for any lines."""
    for session in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, *shown = session.splitlines()
        done = commands.run(*shlex.split(command)[1:], cwd=ROOT, redis_url=served.url)
        pattern = "".join(r"(.*\n)*" if line == "..." else re.escape(line) + r" *\n" for line in shown)
        assert re.fullmatch(pattern, done.stdout), done.stdout


def test_the_commands_that_cannot_be_run_here_have_real_flags():
    text = "".join(block for page in PAGES for block in blocks(page, "sh"))
    found = re.findall(r"(?:^|\s|bin/)flow-assembler ([^|#\n]+)", text)
    assert found
    for arguments in found:
        assert commands.call(*shlex.split(arguments), "--help").returncode == 0, arguments


def test_the_generated_parts_are_current():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], "Run `make docs`."


def test_each_setting_that_a_page_names_exists():
    named = {name for page in PAGES for name in re.findall(r"FLOW_ASSEMBLER_\w+", page.read_text())}
    assert named == set(re.findall(r"^\| `(\w+)`", (DOCS / "reference/settings.md").read_text(), re.MULTILINE))


def test_each_metric_is_described(shared_worker):
    given = httpx.get(f"http://127.0.0.1:{shared_worker.port}/metrics", trust_env=False).text
    names = {name for name in re.findall(r"# TYPE flow_assembler_(\w+)", given) if not name.endswith("_created")}
    assert names
    assert names <= set(re.findall(r"`(\w+)`", (DOCS / "operate/monitoring.md").read_text()))


def test_each_page_that_the_source_names_exists():
    files = [path for folder in ("flow_assembler", "tasks", "worker") for path in (ROOT / folder).rglob("*.py")]
    named = {name for path in files for name in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_each_link_leads_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                    page.name,
                    anchor,
                )


def test_real_events_and_graphs_fit_the_schemas(served, client, tenant):
    event_schema, graph_schema = (
        json.loads((DOCS / f"schemas/{name}.json").read_text()) for name in ("event", "graph")
    )
    for path in ROOT.glob("examples/flows/*.json"):
        if graph := client.get(ended(client, path.read_bytes(), tenant).flow_hash, tenant=tenant).graph:
            jsonschema.validate(json.loads(graph.to_json()), graph_schema)
    for stream in ("assembled", "failed"):
        entries = served.redis.xrange(f"flow-assembler:results:{stream}")
        assert entries
        for _, fields in entries:
            jsonschema.validate(json.loads(fields["event"]), event_schema)
