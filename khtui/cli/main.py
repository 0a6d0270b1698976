"""The `khtui` command. Each subcommand's module is imported only when it runs."""

import argparse
import importlib
import io
import os
import signal
import sys
from contextlib import suppress
from itertools import takewhile
from types import ModuleType
from typing import NoReturn

from khtui import __version__
from khtui.cli.arguments import actions_of
from khtui.cli.common import COULD_NOT_RUN, show_json
from khtui.cli.examples import ON_A_COMMANDS_PAGE, examples
from khtui.core.errors import KhtuiError, explain
from khtui.core.text import printable

COMMANDS = {
    "verify": "check the uncommitted change with the kernel's own tools",
    "guest": "open a shell in the tree's kernel, or run one command there",
    "bisect": "find the commit that made a reproducer or a trial fail",
    "guard": "look in a diff for tricks that silence a check",
    "index": "index the tree's code",
    "code": "ask the code graph: definitions, callers, callees, references",
    "context": "show what the model would be sent for a task",
    "graph": "export or import the semantic graph",
    "ledger": "list or export the attempts and their evidence",
    "report": "turn a splat or a robot's mail into a debug task, and prove its fix",
    "history": "a function's log, blame and search; propose or check a Fixes: tag",
    "review": "build, guard and review a mailed series or commits, and reply",
    "backport": "bring a fix to the checked-out stable branch",
    "series": "queue, rework and export patches, and read the replies",
    "rules": "list, propose, approve or dismiss project rules",
    "memory": "set up, check and review the project's memory; list skills",
    "hook": "install or remove the pre-commit guard",
    "pipeline": "define and run teams of agents",
    "sessions": "list, search, rename, fork or export sessions",
    "recover": "list or bring back files that khtui or the agent replaced",
    "cache": "show what khtui stores, or clear what is not needed",
    "doctor": "list what is installed, and how to get what is missing",
    "probe": "check that the model endpoint can do the job",
    "mcp": "serve khtui's tools to another agent",
    "call": "run any operation with JSON arguments",
    "completion": "print the completion script for bash, zsh or fish",
    "stop": "stop this tree's service and its work",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _tell_a_script(message)
        super().error(message)


def main() -> int:
    # A polite kill cancels the work, as Ctrl+C does. A lost terminal leaves it running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the locale may lack a mark or a name's letter
    try:
        status = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _give_up("interrupted")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return COULD_NOT_RUN
    except Exception as error:
        return _give_up(explain(error))
    return status


def _give_up(why: str) -> int:
    print(f"khtui: {printable(why)}", file=sys.stderr)
    _tell_a_script(why)
    return COULD_NOT_RUN


def _tell_a_script(error: str) -> None:
    """Answer `--json`, or a short form of it, even if the other words could not be parsed."""
    if {"--js", "--jso", "--json"} & {*takewhile(lambda word: word != "--", sys.argv[1:])}:
        with suppress(OSError):
            show_json({"error": printable(error)})


def parser_for(name: str) -> argparse.ArgumentParser:
    """A command's parser, or with no name that of `khtui` itself."""
    if name:
        return configured(_Parser(f"khtui {name}", description=COMMANDS[name]), name)
    parser = _Parser(
        "khtui",
        usage="khtui [options] | khtui COMMAND ...",
        description="A terminal IDE for agent sessions in a Linux kernel tree.",
        epilog="commands:\n" + "\n".join(f"  {k:12}{v}" for k, v in COMMANDS.items()),
    )
    parser.add_argument("--version", action="version", version=f"khtui {__version__}")
    return configured(parser, name)


def configured(parser: argparse.ArgumentParser, name: str) -> argparse.ArgumentParser:
    _module(name).configure(parser)
    _finish(parser, examples(name)[:ON_A_COMMANDS_PAGE], json_default=False)
    for action, its_parser in actions_of(parser).items():
        # So that `--json` may stand before or after the action's name.
        _finish(its_parser, examples(name, action), json_default=argparse.SUPPRESS)
    return parser


def _finish(parser: argparse.ArgumentParser, commands: list[str], json_default: object) -> None:
    """Add what every command has: `--json`, and examples at the end of its help."""
    parser.add_argument(
        "--json", action="store_true", default=json_default, help="print one JSON object"
    )
    shown = "\n  ".join(["examples:", *commands])
    parser.epilog = f"{parser.epilog}\n\n{shown}" if parser.epilog else shown
    parser.formatter_class = argparse.RawDescriptionHelpFormatter


def _dispatch(words: list[str]) -> int:
    name = words.pop(0) if words and words[0] in COMMANDS else ""
    if not name and words and not words[0].startswith("-"):
        from difflib import get_close_matches

        hints = (f" Did you mean {each}?" for each in get_close_matches(words[0], COMMANDS, 1))
        raise KhtuiError(f"There is no command {words[0]!r}.{''.join(hints)} See khtui --help.")
    return int(_module(name).run(parser_for(name).parse_args(words)))


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"khtui.cli.commands.{name}" if name else "khtui.cli.start")
