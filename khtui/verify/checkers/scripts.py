"""What is read without a build (L1): shellcheck, ruff, perl and rustfmt."""

import posixpath
import re
from difflib import SequenceMatcher
from pathlib import Path

from msgspec.structs import replace

from khtui.core.phrases import phrase
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import Checker, file_by_file
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.host.tools import Tool, identify, with_judges_of_base
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Examine, Reading

_LANGUAGES = {
    "shell": (".sh", "(ba|da)?sh"),
    "python": (".py", r"python[\d.]*"),
    "perl": (".pl", "perl"),
}
# As netdev's CI runs it: test cases look unreachable to it.
_SHELLCHECK = ("-x", "-e", "SC2317,SC2329", "-f", "gcc", "--norc")
_OF_THE_JUDGES = (
    "Documentation/conf.py",
    "Documentation/sphinx/",
    "tools/docs/kernel-doc",
    "tools/docs/sphinx-build-wrapper",
    "tools/lib/python/",
    "scripts/lib/",
)
_AT_A_LINE = re.compile(r"^[^\n:]+:(\d+):\d+: (.*)", re.M)
_NOT_FORMATTED = re.compile(r"(?m)-path \$\(srctree\)/(\S+)")


def language_of(file: ChangedFile) -> str:
    for name, (suffix, program) in _LANGUAGES.items():
        if file.path.endswith(suffix) or re.match(
            rf"#!.*\b{program}\b", file.new_text or file.old_text
        ):
            return name
    return ""


def _written_in(survey: Survey, language: str) -> list[str]:
    return [
        file.path for file in survey.present("") if file.new_text and language_of(file) == language
    ]


def _never_built(survey: Survey, language: str) -> list[str]:
    """One that a build runs or imports needs more than this."""
    own = (file for file in survey.files.values() if language_of(file) == language)
    return [
        file.path
        for file in own
        if not any(path.startswith(_OF_THE_JUDGES) for path in (file.old_path, file.path))
        if not survey.is_named_by_kbuild(file.old_path)
    ]


def still_named(survey: Survey) -> dict[str, list[str]]:
    """Each script that was deleted or renamed, with the files that may yet use it."""
    gone = [f for f in survey.files.values() if f.before and not f.is_edited and language_of(f)]
    names = "\n".join(posixpath.basename(file.old_path) for file in gone)
    mentions = [row.rpartition(":") for row in (survey.search(["-owF"], names) if gone else ())]
    found = {}
    for file in gone:
        folder, name = posixpath.split(file.old_path)
        users = {path for path, _, word in mentions if word == name}
        if name.endswith(".py"):
            word = re.escape(name.removesuffix(".py"))
            imported = rf"^\s*((import|from)\s.*\b{word}\b|{word},$)"
            users.update(survey.search(["-l"], imported, [posixpath.dirname(folder) or "."]))
        if file.after and posixpath.basename(file.path) == name:  # these mean it at its new place
            home = posixpath.dirname(file.path)
            users = {
                p for p in users if posixpath.dirname(p) != home and file.path not in survey.text(p)
            }
        if users:
            found[file.old_path] = sorted(users)
    return found


def _shellcheck(bench: Bench, step: Examine, path: str) -> Reading:
    tool = Tool(bench, "shellcheck")

    def said(tree: str, source: Path) -> list[Finding]:
        text = bench.git.read_at(tree, path) or b"#!/bin/sh\n"
        dialect = [] if text.startswith(b"#!") else ["-s", "bash"]  # a file that others source
        done = tool.run(
            [tool.path, *_SHELLCHECK, *dialect, "-"], (source / path).parent, [source], text
        )
        if done.status > 1:
            raise Trouble("shellcheck failed: {0}", last_words(done.output))
        return [
            Finding("L1", "shellcheck", path, int(n), m) for n, m in _AT_A_LINE.findall(done.output)
        ]

    with bench.checkout.showing(step.tree) as source:
        found = said(step.tree, source)
        # A file that is new, or was clean, has to be clean. In another only an error fails.
        is_strict = step.tree == bench.base or not (found and said(bench.base, source))
    return Reading(
        True, [replace(f, fails=is_strict or f.message.startswith("error")) for f in found]
    )


def _ruff(bench: Bench, step: Examine, path: str) -> Reading:
    tool = Tool(bench, "ruff")
    tree = with_judges_of_base(bench, step.tree, "ruff.toml", ".ruff.toml", "pyproject.toml")
    with bench.checkout.showing(tree) as source:
        done = tool.run(
            [tool.path, "check", "--no-cache", "--output-format=concise", f"./{path}"], source
        )
    found = [
        Finding("L1", "ruff", path, int(n), m.replace("[*] ", ""))
        for n, m in _AT_A_LINE.findall(done.output)
    ]
    if done.status > 1 or bool(done.status) != bool(found):
        raise Trouble("ruff failed: {0}", last_words(done.output))
    return Reading(True, found)


def _perl(bench: Bench, step: Examine, path: str) -> Reading:
    with bench.checkout.showing(step.tree) as source:
        done = bench.run(["perl", "-c", f"./{path}"], source)
    if "Can't locate" in done.output:
        raise Trouble("perl lacks a module: {0}", done.output.partition(" in @INC")[0])
    said = re.findall(r"(?m)^(.*) at \S+ line (\d+)", done.output)
    return Reading(not done.status, [Finding("L1", "perl", path, int(n), text) for text, n in said])


def _rust_files(survey: Survey) -> list[str]:
    """Not those that `make rustfmt` passes over, which are other projects' or generated."""
    if not (paths := [file.path for file in survey.present(".rs") if "generated" not in file.path]):
        return []
    vendored = tuple(
        f"{each}/" for each in _NOT_FORMATTED.findall(survey.text("Makefile", survey.base))
    )
    return [path for path in paths if not path.startswith(vendored)]


def _rustfmt(bench: Bench, step: Examine, path: str) -> Reading:
    text = bench.git.read_at(step.tree, path) or b""
    # On standard input it does not follow `mod` into other files.
    done = bench.with_rust().run(["rustfmt"], bench.scripts, stdin=text)
    if done.status:
        place = re.search(r"<stdin>:(\d+)", done.output)
        return Reading(
            False,
            [Finding("L1", "rustfmt", path, int(place[1]), last_words(done.output))]
            if place
            else [],
        )
    old, new = text.decode(errors="replace").split("\n"), done.output.split("\n")
    edits = (
        edit
        for edit in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if edit[0] != "equal"
    )
    return Reading(
        True,
        [
            Finding(
                "L1",
                "rustfmt",
                path,
                a + 1,
                phrase("it would write this as: {0}", "\\n".join(new[c:d])[:300]),
            )
            for _, a, _, c, d in edits
        ],
    )


def _identify_rustfmt(bench: Bench) -> None:
    bench.with_rust().used("rustfmt")


SHELLCHECK = Checker(
    Cell("L1", "shellcheck"),
    lambda survey: _written_in(survey, "shell"),
    file_by_file(_shellcheck),
    lambda bench: identify(bench, "shellcheck"),
    {"scripts/khtui_fault.sh": "#!/bin/sh\nif [ -z $1; then :; fi\n"},
    answers_for=lambda survey: _never_built(survey, "shell"),
    is_optional=True,
)
RUFF = Checker(
    Cell("L1", "ruff"),
    lambda survey: _written_in(survey, "python"),
    file_by_file(_ruff),
    lambda bench: identify(bench, "ruff"),
    {"scripts/khtui_fault.py": "print(undefined)\n"},
    answers_for=lambda survey: _never_built(survey, "python"),
    is_optional=True,
)
PERL = Checker(
    Cell("L1", "perl"),
    lambda survey: _written_in(survey, "perl"),
    file_by_file(_perl),
    lambda bench: bench.used("perl"),
    {"scripts/khtui_fault.pl": "use strict;\nprint $undeclared;\n"},
    answers_for=lambda survey: _never_built(survey, "perl"),
)
RUSTFMT = Checker(
    Cell("L1", "rustfmt"),
    _rust_files,
    file_by_file(_rustfmt),
    _identify_rustfmt,
    {"samples/khtui_fault.rs": "fn  fault( ){}\n"},
    is_optional=True,
)
