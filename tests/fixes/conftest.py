import json

import pytest

from flow_assembler import Settings, fixer


@pytest.fixture(scope="session")
def fix_one():
    with fixer(Settings(dry_run_seconds=20)) as fix_one:
        yield fix_one


@pytest.fixture
def fix(fix_one):
    """Gives the fix and the fixed flow, and holds that a second fix changes nothing."""

    def fix(saved, **options):
        found = fix_one(saved, **options)
        if found.flow:
            assert fix_one(found.flow, **options).changes == []
        return found, found.flow and json.loads(found.flow)

    return fix
