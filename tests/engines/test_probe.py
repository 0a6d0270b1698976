"""`khtui probe`, and the first-run screen."""

import json
import os
import stat
import tomllib

import pytest

from khtui.core.call import Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.engines.registry import dialects
from khtui.service.local import LocalClient
from khtui.tui.app import KhtuiApp
from khtui.tui.selfcheck import screen_text, until, until_shown
from tests.engines.chat_providers import Chat, DeepSeek, Kimi, Ollama, OpenAiChat
from tests.engines.providers import KEY, Raw, Turn
from tests.engines.talking import PROVIDERS, helpful
from tests.support.repos import Repo


@pytest.fixture
def workspace(make_repo, open_workspace):
    return open_workspace(make_repo({"a.c": "int a;\n"}))


def states(report) -> dict[str, str]:
    return {each.name: each.state for each in report.checks}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_probe_passes_each_engine(provider, workspace):
    with helpful(provider) as server:
        report = workspace.call("engine_probe", environ=os.environ | server.environ)
    found = states(report)
    assert (report.verdict, found["streaming"], found["caching"]) == ("pass", "yes", "yes")
    assert found["reasoning"] == ("no" if provider in (Chat, OpenAiChat) else "yes")


@pytest.mark.parametrize(
    ("script", "why"),
    [
        (lambda _: Turn("The number is 7."), "called no tool"),
        (lambda _: Turn("Hi", [("read_file", {"file": "x"})]), "malformed"),
        (lambda _: Turn("Hi", [("read_file", {"path": "x"})]), "result was not used"),
    ],
)
def test_the_probe_fails_a_model_that_cannot_use_a_tool(script, why, workspace):
    with Chat(script) as server:
        report = workspace.call("engine_probe", environ=os.environ | server.environ)
    assert (report.verdict, states(report)["chat"]) == ("fail", "pass")
    assert why in report.checks[1].detail


def test_a_model_that_calls_any_tool_in_sight_passes_with_a_warning(workspace):
    def script(results: list[str]) -> Turn:
        if "tools" in server.requests[-1]:
            return Turn(calls=[("read_file", {"path": "VERSION.txt"})])
        return Turn("".join(results) or "Hello.")

    with Chat(script) as server:
        report = workspace.call("engine_probe", environ=os.environ | server.environ)
    assert (report.verdict, "loop" in report.checks[1].detail) == ("pass", True)


def test_retries_are_bounded_and_visible(workspace):
    said = []
    with Chat(lambda _: Raw(503, "Loading", {"Retry-After": "0"})) as server:
        environ = os.environ | server.environ
        report = workspace.call("engine_probe", environ=environ, on_progress=said.append)
    assert states(report) == {"chat": "fail", "tools": "not run"}
    assert (len(server.requests), "Retry 1 of 1" in said[-2]) == (2, True)


def test_the_command_and_its_exit_status_outside_a_tree(tmp_path):
    with helpful(DeepSeek) as server:
        status, report = Repo(tmp_path).khtui_json("probe", **server.environ)
        wrong = Repo(tmp_path).khtui("probe", **server.environ | {"KH_API_KEY": "sk-wrong"})
    assert (status, report["verdict"], wrong.returncode) == (0, "pass", 1)
    assert "sk-wrong" not in wrong.stdout + wrong.stderr
    unset = Repo(tmp_path).khtui("probe", KH_ENGINE="local")
    assert (unset.returncode, "KH_BASE_URL" in unset.stderr) == (2, True)


def choose(workspace, server, caller=Caller.PERSON, key=KEY, **environ):
    choice = {"engine": server.engine, "base_url": server.url, "api_key": key}
    return workspace.call("engine_choose", choice, caller=caller, environ=os.environ | environ)


def test_choosing_keeps_other_settings_and_each_hosts_key(workspace, private_home):
    file = private_home / ".config/khtui/settings.toml"
    file.parent.mkdir(parents=True)
    with helpful(DeepSeek) as old, helpful(Kimi) as new:
        file.write_text(
            f'# mine\n[model]\nbase_url = "{old.url}"\napi_key = "{KEY}"\n'
            "window = 9000\nretries = 2\n"
        )
        assert choose(workspace, new, key="").verdict == "fail"  # the old key was not sent
        assert choose(workspace, new).verdict == "pass"
        saved = tomllib.loads(file.read_text())["model"]
        assert saved == {"engine": "kimi", "base_url": new.url, "retries": 2}
        assert choose(workspace, old, key="").verdict == "pass"
    assert file.read_text().startswith("# mine\n")


def test_a_choice_that_would_not_hold_is_refused(workspace):
    with helpful(Kimi) as server:
        for variable in ("KH_ENGINE", "KH_API_KEY", "MOONSHOT_API_KEY"):
            with pytest.raises(KhtuiError, match=f"{variable} is set"):
                choose(workspace, server, **{variable: "qwen"})
        with pytest.raises(Refused):
            choose(workspace, server, Caller.PROGRAM)
    assert server.requests == []


async def test_the_first_run_screen(workspace, private_home):
    app = KhtuiApp(LocalClient(workspace, dict(os.environ)))
    with helpful(Ollama) as server:
        server.pages = {"/v1/models": {"data": [{"id": "held"}]}}
        async with app.run_test(size=(80, 24)) as pilot:
            await until_shown(pilot, "Choose the engine")
            await pilot.press(*["down"] * [*dialects()].index("local"), "enter")
            await until(pilot, lambda: getattr(app.focused, "value", None) == "", "the address")
            app.focused.value = server.url
            await pilot.press("tab", "tab", *"bad", "enter")
            await until_shown(pilot, "Not saved")
            assert not (private_home / ".config/khtui").exists()
            app.focused.value = KEY
            await pilot.pause()
            assert KEY not in screen_text(pilot)
            await pilot.press("enter")
            await until_shown(pilot, "Describe a change")
            await pilot.press(*"go", "enter")
            await until_shown(pilot, "Done.")
    keys = private_home / ".config/khtui/keys.json"
    assert list(json.loads(keys.read_text()).values()) == [KEY]
    assert stat.S_IMODE(keys.stat().st_mode) == 0o600
    files = [*private_home.rglob("*"), *workspace.project.state_dir.rglob("*")]
    assert [each for each in files if each.is_file() and KEY.encode() in each.read_bytes()] == [
        keys
    ]


async def test_escape_leaves_the_ide_usable(workspace):
    app = KhtuiApp(LocalClient(workspace, dict(os.environ)))
    async with app.run_test(size=(80, 24)) as pilot:
        await until_shown(pilot, "Choose the engine")
        await until_shown(pilot, "DEEPSEEK_API_KEY")
        await pilot.press("escape")
        await until_shown(pilot, "No model is set up")
        await pilot.press(*"/engine ", "enter")
        await until_shown(pilot, "Choose the engine")
