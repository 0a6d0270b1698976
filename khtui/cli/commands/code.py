"""`khtui code`"""

import argparse
from typing import Any

from khtui.cli.arguments import (
    add_actions,
    given,
)
from khtui.cli.common import PASSED, connect, respond
from khtui.code.results import Module, Ownership, Page

_QUESTIONS = {
    "def": ("code_definition", "where a name is defined"),
    "callers": ("dependency_find_callers", "what calls or registers a function"),
    "callees": ("dependency_find_callees", "what a function calls"),
    "refs": ("code_references", "every use of a name"),
    "interface": ("dependency_extract_interface", "signature, kernel-doc, export and locking"),
    "chain": ("dependency_call_chain", "how one function reaches another"),
    "touched": ("code_touched", "the definitions that a change touches"),
    "modules": ("dependency_discover_modules", "the files under a folder"),
    "module": ("dependency_analyze_module", "what a file holds and includes"),
    "owners": ("code_owners", "options and maintainers"),
    "find": ("code_find", "files and symbols by a few letters"),
}
_BY_NAME = ("def", "callers", "callees", "refs", "interface")
_RESULTS: dict[str, type] = {"module": Module, "owners": Ownership}


def configure(parser: argparse.ArgumentParser) -> None:
    summaries = {name: summary for name, (_, summary) in _QUESTIONS.items()}
    each = add_actions(parser, summaries, required=True)
    for name in (*_BY_NAME, "touched", "modules", "module"):
        each[name].add_argument("--limit", type=int, metavar="N", help="the most results")
        each[name].add_argument("--offset", type=int, metavar="N", help="skip this many")
    for name in _BY_NAME:
        each[name].add_argument("name", help="such as kfree or file_operations.open")
        meaning = "where it is defined" if name.startswith("call") else "where to look"
        each[name].add_argument("--path", help=f"{meaning}: a file or folder")
    each["chain"].add_argument("start")
    each["chain"].add_argument("goal")
    each["chain"].add_argument("--depth", type=int, metavar="N", help="the most calls (default 6)")
    sides = each["touched"].add_mutually_exclusive_group()
    sides.add_argument("--base", metavar="REF", help="compare with this (default HEAD)")
    sides.add_argument("--diff", metavar="FILE", help="a patch, or - for standard input")
    each["modules"].add_argument("path", nargs="?")
    each["module"].add_argument("path")
    each["module"].add_argument("--section", choices=["outline", "includes", "included_by"])
    each["owners"].add_argument("path", metavar="PATH[:LINE]")
    each["find"].add_argument("text")
    parser.epilog = "Paths are relative to the top of the tree."


def run(options: argparse.Namespace) -> int:
    arguments = given(options, *(vars(options).keys() - {"action", "json"}))
    if diff := arguments.get("diff"):
        from khtui.mail.patches import read_patch_file  # only this question reads a patch

        arguments["diff"] = read_patch_file(diff)
    if options.action == "owners":
        path, _, line = options.path.rpartition(":")
        arguments |= {"path": path, "line": line} if path and line.isdigit() else {}
    operation, _ = _QUESTIONS[options.action]
    answer: Any = connect().call(operation, _RESULTS.get(options.action, Page), **arguments)
    respond(options, answer, answer.render())
    return PASSED
