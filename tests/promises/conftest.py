import pytest

from tests.promises.releases import COMMITS, unpack


@pytest.fixture(scope="session", params=COMMITS)
def commit(request):
    return request.param


@pytest.fixture(scope="session")
def released_tree(commit, tmp_path_factory):
    return unpack(commit, tmp_path_factory.mktemp(commit))
