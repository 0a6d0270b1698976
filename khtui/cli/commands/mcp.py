"""`khtui mcp`"""

import argparse
import gc
import os
import sys

from khtui.cli.arguments import add_actions
from khtui.cli.common import PASSED, note, respond
from khtui.core.location import locate
from khtui.service.mcp_setup import AGENTS, contract, steps

_ACTIONS = {
    "setup": "print the settings for another agent",
    "contract": "print the rules to add to that agent's instructions",
}


def configure(parser: argparse.ArgumentParser) -> None:
    setup = add_actions(parser, _ACTIONS)["setup"]
    setup.add_argument("agent", nargs="?", choices=AGENTS, type=str.lower, help="by default, all")
    parser.add_argument(
        "--all-tools", action="store_true", help="list every operation as a tool of its own"
    )
    parser.epilog = "Without an action, serve MCP on standard input and output."


def run(options: argparse.Namespace) -> int:
    if options.action == "contract":
        # It is appended to a file that may not end its last line.
        respond(options, {"text": contract()}, f"\n{contract()}")
    elif options.action == "setup":
        names = [options.agent] if options.agent else AGENTS
        found = {name: steps(name, lambda: locate().root, os.environ) for name in names}
        respond(options, found, "\n\n".join(_described(*each) for each in found.items()))
    else:
        gc.set_threshold(100_000)  # the imports make many objects, and little garbage
        from khtui.service.mcp_server import serve

        if sys.stdin.isatty():
            note("Serving MCP on standard input. To connect an agent, see: khtui mcp setup")
        serve(options.all_tools)
    return PASSED


def _described(name: str, each: dict[str, str]) -> str:
    return (
        f"# {name}\n# 1. The tools. {each['place']}:\n{each['settings']}\n"
        f"# 2. The contract, once:\n{each['contract']}\n"
        f"# 3. The commit hook, in the tree:\n{each['hook']}"
    )
