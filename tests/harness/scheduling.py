"""Deals the tests out to pytest-xdist's processes, in groups that share what is costly to start."""

import pytest

# Whatever needs one of these session fixtures runs in one process, so that each starts once.
_LANGFLOW_FIXTURES = {"langflow", "langflow_redis"}
# These start first, so that no process is left with a long group when the others have ended.
_LONGEST_FIRST = (
    "langflow",
    "tests/langflow/",
    "tests/runtime/test_parity.py",
    "tests/deploy/",
    "tests/worker/broker/",
    "tests/runtime/",
    "tests/isolation/",
    "tests/store/",
    "tests/worker/",
    "tests/examples/",
    "tests/docs/",
    "tests/tasks/",
)
# Any process may take any of these, which evens out the end of a run.
_SHARING_NOTHING = ("tests/flows/", "tests/pipeline/")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: _rank(_group(item)))
        for item in items:
            if not item.nodeid.startswith(_SHARING_NOTHING):
                item.add_marker(pytest.mark.xdist_group(_group(item)))


def _group(item):
    return "langflow" if _LANGFLOW_FIXTURES & set(item.fixturenames) else item.nodeid.partition("::")[0]


def _rank(group):
    return next((rank for rank, start in enumerate(_LONGEST_FIRST) if group.startswith(start)), len(_LONGEST_FIRST))
