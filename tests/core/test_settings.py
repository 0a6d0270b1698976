"""Layering settings, and naming the source of a bad one."""

import os

import pytest

from khtui.core.errors import KhtuiError
from khtui.core.load_settings import load_settings, settings_files
from khtui.core.location import locate


@pytest.fixture
def files(project):
    found = settings_files(locate(project.root), os.environ)
    for path in found:
        path.parent.mkdir(parents=True, exist_ok=True)
    return found


def test_later_layers_win_but_exclusions_add_up(project, files):
    files[0].write_text("[agent]\nmax_turns = 1\nmode = 'ask'\n[context]\nexclude = ['a']")
    files[1].write_text("\ufeff[agent]\r\nmax_turns = 2\r\n[model]\r\nloop_model = 'file'\r\n")
    environ = os.environ | {"KH_LOOP_MODEL": "variable"}
    settings = load_settings(locate(project.root), environ, {"context.exclude": ["b"]})
    assert (settings.agent.mode, settings.agent.max_turns) == ("ask", 2)
    assert (settings.model.loop_model, settings.context.exclude) == ("variable", ("a", "b"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[agent\n", "line 1"),
        (b"[agent]\nmax_turn = 3", "max_turn"),
        (b"[agent]\nmax_turns = 0", "agent.max_turns"),
        (b"context = 3", "context"),
        ("sandbox = true".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(project, files, content, cause):
    files[0].write_bytes(content)
    with pytest.raises(KhtuiError, match=cause) as raised:
        load_settings(locate(project.root), os.environ)
    assert str(files[0]) in str(raised.value)


@pytest.mark.parametrize(
    ("flags", "hint"),
    [({"ui.theme": "Dark"}, "one of: dark, light, terminal"), ({"ui.them": 1}, "hold: language")],
)
def test_a_bad_setting_names_what_would_do(flags, hint):
    with pytest.raises(KhtuiError, match=hint):
        load_settings(None, {"HOME": "/nonexistent"}, flags)
