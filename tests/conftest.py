"""Fixtures for every test: a private home, small repositories and the real kernel tree."""

import asyncio
import os
import random
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import pytest
from hypothesis import settings
from textual.pilot import Pilot

from khtui.agent.changes import layer
from khtui.core.call import Call, Caller
from khtui.core.location import locate
from khtui.demo.server import ScriptedServer, in_order
from khtui.service.client import Client
from khtui.settings.schema import Settings
from khtui.workspace import Workspace
from tests.support.agent import DONE, PROJECT, Agent, end_services_started_with
from tests.support.repos import Repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_KERNEL_SCRIPT = Path(__file__).parents[1] / "scripts" / "test-kernel-tree"
_OUTSIDE = (
    *("KH_", "DEEPSEEK_", "OPENAI_", "GIT_", "KERNEL_SRC", "KOUT", "ARCH", "CROSS_", "LLVM"),
    *("MAKE", "MFLAGS"),  # `make test` sets these, and a test's own make would obey them
)
_LAG_SECONDS = (0, 0, 0, 0.03, 0.1, 0.3)
_KEY_WAIT_SECONDS = 5
"""How long keys wait for work: a busy machine needs more than the second that a person gets."""
_REAL_ENVIRON = dict(os.environ)
os.environ["LANGUAGE"] = "en"  # here, as the IDE's labels are translated on import
os.environ["KHTUI_BUILD"] = "tests"  # an edit to the source must not end a running test's service


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--kernel", default="7.3", help="the Linux version for the real-kernel tests")
    parser.addoption("--lag", metavar="SEED", help="delay the IDE's calls and events at random")


@pytest.fixture(autouse=True)
def lag(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """With --lag, a test that only passes when answers come in their usual order fails."""
    if not (seed := request.config.getoption("--lag")):
        return
    from khtui.tui import link

    draw, in_thread, listen = (
        random.Random(seed + request.node.nodeid),
        link._in_thread,
        link.Link.listen,
    )

    def late(work: Callable) -> Callable:
        def delayed(*given: object) -> object:
            time.sleep(draw.choice(_LAG_SECONDS))
            answer = work(*given)
            time.sleep(draw.choice(_LAG_SECONDS))
            return answer

        return delayed

    monkeypatch.setattr(link, "_in_thread", lambda work: in_thread(late(work)))
    monkeypatch.setattr(
        link.Link, "listen", lambda self, take, fail: listen(self, late(take), fail)
    )


@pytest.fixture(autouse=True)
def patient_keys(monkeypatch: pytest.MonkeyPatch) -> None:
    """A press returns once its keys have acted. Pilot only guesses that, from an idle CPU."""
    press = Pilot.press

    async def press_and_wait(pilot: Pilot, *keys: str) -> None:
        await press(pilot, *keys)
        while pilot.app.is_taking_keys:
            await asyncio.sleep(0.005)

    monkeypatch.setattr(Pilot, "press", press_and_wait)
    monkeypatch.setattr("khtui.tui.terminal.typeahead._LONGEST_WAIT_SECONDS", _KEY_WAIT_SECONDS)


@pytest.fixture(autouse=True)
def private_home(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Path]:
    """No test sees the developer's settings or keys, or can reach the default endpoint."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(_OUTSIDE) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("KH_VERIFY_AHEAD", "false")  # scripted models would race with it
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
    (home / ".gitconfig").write_text("[user]\nname = khtui tests\nemail = tests@example.org\n")
    yield home
    end_services_started_with(home)


@pytest.fixture
def real_home() -> Path:
    return Path(_REAL_ENVIRON["HOME"])


@pytest.fixture
def make_repo(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Repo]]:
    """Makes a repository from {path: content}, and stops its service afterwards."""
    locations = []

    def make(files: Mapping[str, str | bytes]) -> Repo:
        repo = Repo.create(tmp_path_factory.mktemp("repo"), files)
        locations.append(locate(repo.root))
        return repo

    yield make
    for location in locations:
        Client(location, person=False).stop()


@pytest.fixture
def open_workspace() -> Iterator[Callable[[Repo], Workspace]]:
    opened: list[Workspace] = []

    def open_(repo: Repo) -> Workspace:
        opened.append(Workspace(locate(repo.root)))
        return opened[-1]

    yield open_
    for workspace in opened:
        workspace.project.close()


@pytest.fixture
def call_in(open_workspace: Callable[[Repo], Workspace]) -> Callable[[Repo], Call]:
    """A person's call with default settings, for testing below the operations."""
    return lambda repo: Call(open_workspace(repo).project, Caller.PERSON, Settings(), os.environ)


@pytest.fixture(scope="session")
def kernel_root(pytestconfig: pytest.Config) -> Path:
    command = [_KERNEL_SCRIPT, pytestconfig.getoption("--kernel")]
    return Path(subprocess.check_output(command, env=_REAL_ENVIRON, text=True).strip())


@pytest.fixture
def kernel(kernel_root: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Repo]:
    """Debian's Linux tree, clean, with an empty ledger. Build caches last from test to test."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(kernel_root.parent / "cache"))
    repo = Repo(kernel_root)
    repo.restore_pristine()
    yield repo
    Client(locate(kernel_root), person=False).stop()


@pytest.fixture
def server() -> Iterator[ScriptedServer]:
    with ScriptedServer(in_order(DONE)) as scripted:
        yield scripted


@pytest.fixture
def project(make_repo: Callable[..., Repo]) -> Repo:
    """The demo's C project."""
    return make_repo(PROJECT)


@pytest.fixture
def agent(project: Repo, server: ScriptedServer, open_workspace: Callable) -> Agent:
    return Agent(project, open_workspace(project), server)


@pytest.fixture(params=["bwrap", "unshare", "copy", "unconfined"])
def either_shell(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch, agent: Agent):
    """Each way in which a command's writes are kept from the tree until it ends."""
    mounters = [each for each in layer._MOUNTERS if each == request.param]
    monkeypatch.setattr(layer, "_MOUNTERS", mounters)
    agent.flags["sandbox"] = request.param != "unconfined"
    if mounters and not layer._mounter(Path.home(), os.environ["PATH"]):
        pytest.skip(f"{request.param} cannot mount an overlay here")
