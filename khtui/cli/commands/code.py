"""`khtui code`"""

import argparse

from khtui import api
from khtui.cli.arguments import add_actions
from khtui.cli.common import connect, respond

_QUESTIONS = {
    "def": "where a name is defined",
    "callers": "what calls or registers a function",
    "callees": "what a function calls",
    "refs": "every use of a name",
    "interface": "signature, kernel-doc, export and locking",
    "chain": "how one function reaches another",
    "touched": "the definitions that a change touches",
    "modules": "the files under a folder",
    "module": "what a file holds and includes",
    "owners": "options and maintainers",
    "find": "files and symbols by a few letters",
    "search": "the lines that match a pattern",
}
_SEARCH_OPTIONS = ("path", "glob", "ignore_case", "context", "limit")
_BY_NAME = {
    "callers": api.dependency_find_callers,
    "callees": api.dependency_find_callees,
    "refs": api.code_references,
    "interface": api.dependency_extract_interface,
}


def configure(parser: argparse.ArgumentParser) -> None:
    each = add_actions(parser, _QUESTIONS, required=True)
    for name in ("def", *_BY_NAME, "touched", "modules", "module"):
        each[name].add_argument("--limit", type=int, metavar="N", help="the most results")
        each[name].add_argument("--offset", type=int, metavar="N", help="skip this many")
    for name in ("def", *_BY_NAME):
        each[name].add_argument("name", help="such as kfree, file_operations.open or CONFIG_PM")
        meaning = "where it is defined" if name.startswith("call") else "where to look"
        each[name].add_argument("--path", help=f"{meaning}: a file or folder")
    each["def"].add_argument("--body", action="store_true", help="show each definition's lines")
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
    each["search"].add_argument("pattern", help="a Perl-compatible regular expression")
    each["search"].add_argument("path", nargs="?", help="a file or folder")
    each["search"].add_argument("-g", "--glob", help="only files like this, such as '*.h'")
    each["search"].add_argument("-i", "--ignore-case", action="store_true", help="as in grep")
    each["search"].add_argument("-C", "--context", type=int, metavar="N", help="lines around each")
    each["search"].add_argument("--limit", type=int, metavar="N", help="the most matches")
    parser.epilog = "Paths are relative to the top of the tree."


def run(options: argparse.Namespace) -> int:
    answer = _answer(options)
    return respond(options, answer, answer if isinstance(answer, str) else "")


def _answer(asked: argparse.Namespace) -> object:
    invoke = connect().invoke
    match asked.action:
        case "chain":
            return invoke(api.dependency_call_chain, asked.start, asked.goal, depth=asked.depth)
        case "find":
            return invoke(api.code_find, asked.text)
        case "search":
            options = {name: getattr(asked, name) for name in _SEARCH_OPTIONS}
            return invoke(api.search, asked.pattern, **options)
        case "owners":
            path, _, line = asked.path.rpartition(":")
            place = (path, int(line)) if path and line.isdecimal() else (asked.path, None)
            return invoke(api.code_owners, *place)
    limit, offset = asked.limit, asked.offset
    match asked.action:
        case "def":
            wanted = {"path": asked.path, "limit": limit, "offset": offset, "body": asked.body}
            return invoke(api.code_definition, asked.name, **wanted)
        case "touched":
            from khtui.mail.patches import read_patch_file  # only this question reads a patch

            diff = asked.diff and read_patch_file(asked.diff)
            return invoke(api.code_touched, base=asked.base, diff=diff, limit=limit, offset=offset)
        case "modules":
            return invoke(
                api.dependency_discover_modules, path=asked.path, limit=limit, offset=offset
            )
        case "module":
            return invoke(
                api.dependency_analyze_module,
                asked.path,
                section=asked.section,
                limit=limit,
                offset=offset,
            )
    return invoke(_BY_NAME[asked.action], asked.name, path=asked.path, limit=limit, offset=offset)
