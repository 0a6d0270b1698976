import pytest

from tests.support.graphs import TREE


@pytest.fixture
def repo(make_repo):
    return make_repo(TREE)
