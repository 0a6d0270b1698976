"""`khtui code`"""

import argparse
import sys
from pathlib import Path
from typing import Any

from khtui.cli.common import PASSED, add_json_flag, connect, show, show_json
from khtui.code.results import Module, Ownership, Page
from khtui.core.text import decode

_BY_NAME = {
    "def": ("code_definition", "where a name is defined"),
    "callers": ("dependency_find_callers", "what calls or registers a function"),
    "callees": ("dependency_find_callees", "what a function calls"),
    "refs": ("code_references", "every use of a name"),
    "interface": ("dependency_extract_interface", "signature, kernel-doc, export and locking"),
}
_NOT_ARGUMENTS = ("question", "operation", "result", "json")


def configure(parser: argparse.ArgumentParser) -> None:
    questions = parser.add_subparsers(dest="question", required=True, metavar="QUESTION")

    def add(
        name: str, operation: str, summary: str, result: type = Page, pages: bool = True
    ) -> argparse.ArgumentParser:
        question = questions.add_parser(name, help=summary, description=summary)
        question.set_defaults(operation=operation, result=result)
        add_json_flag(question)
        if pages:
            question.add_argument("--limit", type=int, metavar="N", help="the most results")
            question.add_argument("--offset", type=int, metavar="N", help="skip this many")
        return question

    for name, (operation, summary) in _BY_NAME.items():
        question = add(name, operation, summary)
        question.add_argument("name", help="such as kfree or file_operations.open")
        meaning = "where it is defined" if name.startswith("call") else "where to look"
        question.add_argument("--path", help=f"{meaning}: a file or folder")
    question = add(
        "chain", "dependency_call_chain", "how one function reaches another", pages=False
    )
    question.add_argument("start")
    question.add_argument("goal")
    question.add_argument("--depth", type=int, metavar="N", help="the most calls (default 6)")
    question = add("touched", "code_touched", "the definitions that a change touches")
    sides = question.add_mutually_exclusive_group()
    sides.add_argument("--base", metavar="REF", help="compare with this (default HEAD)")
    sides.add_argument("--diff", metavar="FILE", help="a patch, or - for standard input")
    question = add("modules", "dependency_discover_modules", "the files under a folder")
    question.add_argument("path", nargs="?")
    question = add("module", "dependency_analyze_module", "what a file holds and includes", Module)
    question.add_argument("path")
    question.add_argument("--section", choices=["outline", "includes", "included_by"])
    question = add("owners", "code_owners", "options and maintainers", Ownership, pages=False)
    question.add_argument("path", metavar="PATH[:LINE]")
    question = add("find", "code_find", "files and symbols by a few letters", pages=False)
    question.add_argument("text")
    parser.epilog = "Paths are relative to the top of the tree."


def run(options: argparse.Namespace) -> int:
    given = vars(options).items()
    arguments: dict[str, Any] = {
        k: v for k, v in given if v is not None and k not in _NOT_ARGUMENTS
    }
    if diff := arguments.get("diff"):
        arguments["diff"] = decode(
            sys.stdin.buffer.read() if diff == "-" else Path(diff).read_bytes()
        )
    if options.question == "owners":
        path, _, line = options.path.rpartition(":")
        arguments |= {"path": path, "line": line} if path and line.isdigit() else {}
    answer = connect().call(options.operation, options.result, **arguments)
    if options.json:
        show_json(answer)
    else:
        show(answer.render())
    return PASSED
