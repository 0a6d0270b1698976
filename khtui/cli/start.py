"""`khtui` without a subcommand: the IDE, the demo, the self-test or one headless task."""

import argparse
import gc
import os
import sys
import threading
from contextlib import suppress
from glob import iglob
from pathlib import Path
from typing import Any, get_args

from khtui import api
from khtui.cli.arguments import add_task_type_flag
from khtui.cli.common import PASSED
from khtui.core.errors import KhtuiError
from khtui.core.exclusions import is_glob
from khtui.core.load_settings import load_settings
from khtui.core.location import cache_home, locate
from khtui.service.client import Client
from khtui.settings.schema import Mode
from khtui.settings.ui import UiSettings


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--demo", action="store_true", help="try the IDE without a key or a kernel")
    what.add_argument("--self-test", action="store_true", help="check khtui itself, headless")
    parser.add_argument(
        "--task", metavar="TEXT", help="do one task headless; - reads it from stdin"
    )
    add_task_type_flag(parser)
    parser.add_argument("--max-turns", type=int, metavar="N", help="stop after N model replies")
    parser.add_argument("--max-seconds", type=float, metavar="S", help="stop after S seconds")
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="PATH", help="keep PATH from the model"
    )
    parser.add_argument("--resume", metavar="ID", help="go on in this session")
    parser.add_argument("--mode", choices=get_args(Mode), help="what the agent may do unasked")
    parser.add_argument("--no-mouse", action="store_true", help="leave the mouse to the terminal")


def run(options: argparse.Namespace) -> int:
    if options.self_test:
        from khtui.cli.selftest import self_test

        return self_test()
    location = None if options.demo else locate()
    ui = load_settings(location, os.environ).ui  # before the demo hides the person's settings
    if ui.language and options.task is None:
        os.environ["LANGUAGE"] = ui.language  # read when the first sentence is translated
    if location:
        options.exclude = [p for each in options.exclude for p in _from_top(location.root, each)]
        return _start(
            options, Client(location, person=options.task is None, flags=_flags(options)), ui
        )
    from khtui.cli.demo import demo_client

    with demo_client(_flags(options)) as (client, banner, task):
        return _start(options, client, ui, banner, task)


def _from_top(root: Path, pattern: str) -> list[str]:
    """A path starts at the current folder, as git's do. What it names from the top is meant too."""
    folder = Path.cwd()
    if pattern.startswith(":/"):
        return [pattern[2:]]
    if folder == root or not folder.is_relative_to(root) or pattern.startswith(("/", "*")):
        return [pattern]
    here = os.path.relpath(folder / pattern, root)
    if pattern.split("/")[0] == ".." or not pattern.strip("./"):
        return [here]
    return [each for each in (here, pattern) if _exists(root, each)] or [here, pattern]


def _exists(root: Path, pattern: str) -> bool:
    found = is_glob(pattern) and any(iglob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    return found or os.path.lexists(root / pattern)


def _flags(options: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in ("max_turns", "max_seconds", "mode")}
    flags = {f"agent.{name}": value for name, value in given.items() if value is not None}
    return flags | ({"context.exclude": options.exclude} if options.exclude else {})


def _start(
    options: argparse.Namespace, client: Client, ui: UiSettings, banner: str = "", draft: str = ""
) -> int:
    if options.task is not None:
        from khtui.cli.headless import run_task

        return run_task(client, options)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise KhtuiError("The IDE needs a terminal (ssh -t). For scripts, use --task TEXT.")
    if not os.isatty(2):  # Textual draws on this stream; errors still go where they were sent
        sys.__stderr__ = sys.__stdout__  # type: ignore[misc]
    # Without this, iTerm2 loses text typed through an input method.
    os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")
    os.environ.setdefault("TEXTUAL_FPS", "240")  # a key waits for the next frame
    for size in ("COLUMNS", "LINES"):  # if exported, they would outrank the terminal's real size
        os.environ.pop(size, None)
    gc.disable()  # until the first frame
    threading.Thread(target=_load_ahead, args=(client, options.resume), daemon=True).start()
    from khtui.tui.app import KhtuiApp
    from khtui.tui.preferences import Preferences

    app = KhtuiApp(
        client,
        banner=banner,
        draft=draft,
        session=options.resume,
        mode=options.mode,
        preferences=Preferences(ui, cache_home() / "layout.json"),
        at_home=not (options.resume or draft),
    )
    if problem := app.run(mouse=not options.no_mouse):
        raise KhtuiError(problem)
    return PASSED


def _load_ahead(client: Client, session: str | None) -> None:
    """Have the service start, and read the session, while Textual is imported."""
    with suppress(KhtuiError, OSError):  # the IDE asks again, and says what went wrong
        client.invoke(api.session_open, session, last=1)
