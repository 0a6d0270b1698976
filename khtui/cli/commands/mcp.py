"""`khtui mcp`"""

import argparse
import os
import sys

from khtui.cli.common import PASSED, add_json_flag, note, show, show_json
from khtui.core.location import locate
from khtui.service.mcp_setup import AGENTS, contract, steps


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="[ACTION]")
    setup = actions.add_parser("setup", help="print the settings for another agent")
    setup.add_argument("agent", nargs="?", choices=AGENTS, type=str.lower, help="by default, all")
    add_json_flag(setup)
    actions.add_parser("contract", help="print the rules to add to that agent's instructions")
    parser.epilog = "Without an action, serve MCP on standard input and output."


def run(options: argparse.Namespace) -> int:
    if options.action == "contract":
        show(f"\n{contract()}")  # it is appended to a file that may not end its last line
    elif options.action == "setup":
        names = [options.agent] if options.agent else AGENTS
        found = {name: steps(name, lambda: locate().root, os.environ) for name in names}
        if options.json:
            show_json(found)
        else:
            show("\n\n".join(_described(name, each) for name, each in found.items()))
    else:
        from khtui.service.mcp_server import serve

        if sys.stdin.isatty():
            note("Serving MCP on standard input. To connect an agent, see: khtui mcp setup")
        serve()
    return PASSED


def _described(name: str, each: dict[str, str]) -> str:
    return (
        f"# {name}\n# 1. The tools. {each['place']}:\n{each['settings']}\n"
        f"# 2. The contract, once:\n{each['contract']}\n"
        f"# 3. The commit hook, in the tree:\n{each['hook']}"
    )
