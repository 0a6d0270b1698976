import os

import pytest

from tests.code.tree import FILES


@pytest.fixture
def repo(make_repo):
    return make_repo(FILES)


@pytest.fixture
def asker(open_workspace):
    def for_repo(repo):
        workspace = open_workspace(repo)

        def ask(operation, arch="x86", **arguments):
            return workspace.call(operation, arguments, environ=os.environ | {"ARCH": arch})

        ask.project = workspace.project
        return ask

    return for_repo


@pytest.fixture(params=["searched directly", "from segments"])
def ask(request, repo, asker, monkeypatch):
    """Every answer must be the same whether or not the files have been indexed."""
    if request.param == "from segments":
        monkeypatch.setattr("khtui.code.index.words.LOOSE_FILES", 0)
    return asker(repo)
