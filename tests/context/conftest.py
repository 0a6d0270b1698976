import pytest


@pytest.fixture
def call(call_in, repo):
    """Each folder has its own `repo`."""
    return call_in(repo)
