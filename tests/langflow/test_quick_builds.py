"""Langflow's own runs with our loader, against the same server with lfx's."""

import re
import uuid
from contextlib import contextmanager

import pytest

from tests.harness.answers import answer_to
from tests.harness.model_server import starter_with_model
from tests.harness.processes import eventually
from tests.support.builder import CODE, chain, running

IN_SERVER = """
import os, sys
from unittest import mock
from lfx.custom.eval import eval_custom_component_code as stock
from lfx.interface.initialize import loading
from flow_assembler.langflow import plugin
from flow_assembler.model.source import Source
from flow_assembler.runtime.loading import compiler
from flow_assembler.runtime.in_langflow import quick_builds
"""


@contextmanager
def with_stock_loader(langflow):
    langflow.execute(
        IN_SERVER + "assert loading.eval_custom_component_code is not stock\nloading.eval_custom_component_code = stock"
    )
    try:
        yield
    finally:
        langflow.execute(IN_SERVER + "quick_builds.install()")


@pytest.mark.parametrize("starter", ["Basic Prompting", "Simple Agent"])
def test_answers_equal_those_of_stock_langflow(starter, langflow, author):
    saved = starter_with_model(starter)
    flow_id = author.create(saved)
    output = next(each["id"] for each in saved["data"]["nodes"] if each["id"].startswith("ChatOutput"))
    requests = [({}, False), ({"tweaks": {output: {"sender_name": "Tweaked"}}}, True)]

    def answers():
        return [answer_to(author, flow_id, {"input_value": "Hello"} | body, stream=stream) for body, stream in requests]

    ours = answers()
    with with_stock_loader(langflow):
        assert answers() == ours
    assert ["You said: Hello" in each for each in ours] == [True, True]
    assert ["Tweaked" in each for each in ours] == [False, True]


FAULTY = [
    CODE + "def broken(:",
    "import no_such_package\n" + CODE,
    "from lfx.io import NoSuchInput\n" + CODE,
    "x = 1",
    running("size = undefined"),
    running("def __init__(self, **options):\n    raise KeyError('in the constructor')"),
    running("def join(self) -> Message:\n    return 1 / 0"),
    running("def join(self) -> print('active'): ..."),
    running("def join(self) -> Message:\n    import traceback\n    return Message(text=traceback.format_stack()[-1])"),
]


def test_errors_reach_the_user_as_in_stock_langflow(langflow, author):
    flow_ids = [author.create(chain(1, code=code)) for code in FAULTY]

    def answers():
        return [answer_to(author, flow_id, {"output_type": "debug"}) for flow_id in flow_ids]

    ours = answers()
    with with_stock_loader(langflow):
        assert answers() == ours
    assert "division by zero" in ours[6]
    assert re.search(r"<string>\W+line \d\d", ours[-1])
    author.call("DELETE", "flows/", flow_ids)


def test_a_source_is_compiled_once_and_each_vertex_gets_a_fresh_class(author):
    counting = running("""
        seen = []
        def join(self) -> Message:
            self.seen.append(1)
            return Message(text=f"<{len(self.seen)} {id(self.join.__code__)}>")
    """)
    flow_id = author.create(chain(2, code=counting))
    texts = {
        text for _ in range(2) for text in re.findall(r"<\d+ \d+>", author.run(flow_id, {"output_type": "debug"}).text)
    }
    assert [text[:3] for text in texts] == ["<1 "]


def from_the_playground(user, flow_id, _name):
    job = user.call("POST", f"build/{flow_id}/flow", {})["job_id"]
    user.http.get(f"build/{job}/events").raise_for_status()


def through_a_webhook(user, flow_id, _name):
    user.call("POST", f"webhook/{flow_id}", {"a": 1}, headers={"x-api-key": user.key})


def through_mcp(user, _flow_id, name):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": {}}}
    headers = {"x-api-key": user.key, "accept": "application/json, text/event-stream"}
    user.http.post("mcp/streamable", json=call, headers=headers).raise_for_status()


def as_a_sub_flow(user, flow_id, _name):
    calling = f"async def join(self) -> Message:\n    await self.run_flow(flow_id={flow_id!r})\n    return Message()"
    user.run(user.create(chain(1, code=running(calling))), {"output_type": "debug"}).raise_for_status()


@pytest.mark.parametrize("run", [from_the_playground, through_a_webhook, through_mcp, as_a_sub_flow])
def test_each_way_of_running_a_flow_uses_our_loader(run, author, tmp_path):
    report, name = tmp_path / "report", f"flow{uuid.uuid4().hex[:8]}"
    code = running(f"""
        import traceback
        loaded_by = [frame.filename for frame in traceback.extract_stack()]
        def join(self) -> Message:
            open({str(report)!r}, "w").write(" ".join(self.loaded_by))
            return Message(text="done")
    """)
    run(author, author.create(chain(1, code=code) | {"name": name, "mcp_enabled": True}), name)
    assert "quick_builds.py" in eventually(lambda: report.exists() and report.read_text())


def test_preloading_compiles_saved_sources_and_neither_runs_them_nor_makes_their_imports(langflow, author, tmp_path):
    code = "import tabnanny\n" + running(f"import os; open({str(tmp_path)!r} + f'/{{os.getpid()}}', 'a').close()")
    author.verdict(author.create(chain(1, code=code)))
    done = tmp_path / "done"
    langflow.execute(f"""
import asyncio, pathlib, sys
from flow_assembler import Settings
from flow_assembler.langflow.preloading import preload
sys.preloading = asyncio.ensure_future(preload(Settings()))
sys.preloading.add_done_callback(lambda _: pathlib.Path({str(done)!r}).touch())
""")
    eventually(done.exists)
    langflow.execute(f"""{IN_SERVER}
assert (Source.of({code!r}).sha256, compiler.LFX_ORIGIN) in compiler.compile_source.cache
assert 'tabnanny' not in sys.modules
""")
    assert not (tmp_path / str(langflow.process.pid)).exists()


@pytest.mark.parametrize(
    ("circumstance", "warnings", "routers"),
    [
        ("mock.patch.dict(os.environ, FLOW_ASSEMBLER_PLUGIN_QUICK_BUILDS='false')", 0, 1),
        ("mock.patch.dict(quick_builds.KNOWN_LOADERS, {'other': '0'}, clear=True)", 1, 1),
        ("mock.patch.object(loading, 'eval_custom_component_code', print)", 1, 1),
        ("mock.patch.dict(os.environ, FLOW_ASSEMBLER_REDIS_URL='')", 0, 0),
        ("mock.patch.dict(os.environ, FLOW_ASSEMBLER_REDIS_URL='http://no-redis')", 0, 0),
    ],
)
def test_langflow_is_left_as_it_is(circumstance, warnings, routers, langflow):
    before = langflow.logs().count("leaves Langflow's builds as they are")
    with with_stock_loader(langflow):
        langflow.execute(f"""{IN_SERVER}
with {circumstance}:
    loader = loading.eval_custom_component_code
    plugin.register(app := mock.Mock())
    assert loading.eval_custom_component_code is loader
    assert app.include_router.call_count == {routers}
""")
    assert langflow.logs().count("leaves Langflow's builds as they are") == before + warnings
