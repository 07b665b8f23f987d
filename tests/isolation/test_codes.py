"""The codes that only a child can give."""

from contextlib import ExitStack

import pytest

from flow_assembler.model.codes import CODES
from flow_assembler.settings import MIB
from tests.isolation.conftest import started
from tests.support.builder import codes

# A constructor's statements.
CAUSES = {
    "component-left-state": "import os; os.environ['LEFT'] = '1'",
    "not-constructed": "import os; os.environ['DB_PASS']",
    "temporary-folder-full": "import tempfile; open(tempfile.mktemp(), 'wb').write(bytes(2**21))",
}


@pytest.fixture(scope="module")
def small():
    with ExitStack() as stack:
        yield started(stack, {"DB_PASS": "held back"}, sandbox="off", child_disk_bytes=MIB)


@pytest.mark.parametrize("code", CAUSES)
def test_each_is_emitted_alone_with_its_status_and_a_hint(small, code):
    outcome = small.run(CAUSES[code])
    assert (codes(outcome), outcome.status) == ([code], "failed" if CODES[code].no_verdict else "assembled")
    assert outcome.diagnostics[0].hint
