"""Reading compilers' and linkers' messages, and telling new findings from old ones."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from khtui.kernel.tool_messages import LD_SAYS, LLD_SAYS, MODPOST
from khtui.verify.change.files import ChangedFile
from khtui.verify.host.programs import last_words
from khtui.verify.report import Finding
from khtui.verify.steps import Reading

_DIAGNOSTIC = re.compile(
    r"(?P<path>[^\s:<{][^:]*):(?P<line>\d+)(?:[:.](?P<column>\d[\d.-]*))?: (?P<sparse>sparse: )?"
    r"(?P<message>(?P<kind>warning|error|fatal error|note|Error|ERROR|Warning)?:?.*)"
)
# dtc, and kernel-doc since it is in Python, may put the kind before the place.
_KIND_FIRST = re.compile(r"^(Warning|Error): (\S+:\d[\d.-]*):? ", re.M)
_OBJTOOL = re.compile(r"(?P<path>\S+)\.o: (?P<message>(?:warning|error): objtool\b.*)")
# Whatever else calls itself one is a finding too. Quoted source starts with a space.
_UNPLACED = re.compile(r"(?:\S.*?: )??(?P<message>(?:fatal )?(?:error|warning):.*)", re.I)
_INLINED = re.compile(r"\s+inlined from .* at (?P<path>[^:]+):(?P<line>\d+)")
_LEADS_TO_CALLER = re.compile(r"note: in expansion of macro")
_MODPOST = re.compile(rf"^{MODPOST} (.*)", re.M)
_LINKER = re.compile(rf"({LD_SAYS}) [`']([^']+)'|({LLD_SAYS}): (\S+)")
# Offsets, and the suffixes of a function's optimised copies, change with any edit.
_INCIDENTAL = re.compile(r"\+0x[0-9a-f]+|\.(?:isra|constprop|part|cold|llvm)\b[.\d]*|(?<=\w)\.\d+")
# Numbers in a message that follow the line it is on, or the place in the object.
_POSITION = re.compile(
    r"(?:(?<=line )|(?<=lines )|(?<=lines: )|(?<=line: ))\d+(?:\s*(?:,|and|-)\s*\d+)*"
    r"|(?<=\.[chS]:)\d+(?::\d+)?|(?<=\+)0x[0-9a-f]+|(?<=compiletime_assert_)\d+"
    r"|(?<=__UNIQUE_ID_)\w+|(?<=\.dts:)[\d.-]+|(?<=\.dtsi:)[\d.-]+"
)
# A build farm's compilers run in their own locale.
_PLAIN_QUOTES = str.maketrans("\u2018\u2019", "''")
_RUST_PLACE = re.compile(r"^((?:error|warning)(?:\[\w+\])?): (.*)\n\s*--> (\S+):(\d+):\d+", re.M)
_RUST_SUMMARY = re.compile(r"(?m)^(?:error: aborting due|warning: \d+ warnings? emitted).*")
_FRAME_SIZE = re.compile(r"(?<=frame size of )\d+|(?<=frame size \()\d+")


def parse_diagnostics(output: str, folders: Sequence[Path], compiler: str) -> list[Finding]:
    """Read what compilers, sparse, objtool, dtc or kernel-doc said, with paths from `folders`."""
    output = _KIND_FIRST.sub(r"\2: \1: ", output.translate(_PLAIN_QUOTES))
    for folder in folders:
        output = output.replace(f"{folder}/", "")
    found: list[tuple[Finding, str]] = []
    caller = None
    for text in output.split("\n"):
        if inlined := _INLINED.match(text):
            caller = inlined
        elif objtool := _OBJTOOL.match(text):
            message = objtool["message"]
            found.append((Finding("L3", "objtool", f"{objtool['path']}.c", 0, message), ""))
        elif match := _DIAGNOSTIC.match(text):
            _take(match, caller, compiler, found)
            caller = None
        elif unplaced := _UNPLACED.match(text):
            found.append((Finding("L3", compiler, "", 0, unplaced["message"]), ""))
    # A header's warning comes once for each file that includes it.
    return [finding for finding, _ in dict.fromkeys(found)]


def _take(
    match: re.Match[str],
    caller: re.Match[str] | None,
    compiler: str,
    found: list[tuple[Finding, str]],
) -> None:
    place = caller or match
    path, line = os.path.normpath(place["path"]), int(place["line"])
    message, column = match["message"].strip(), match["column"] or ""
    if match["kind"] and match["kind"] != "note":
        if match["sparse"]:
            found.append((Finding("L2", "sparse", path, line, message), column))
        else:
            found.append((Finding("L3", compiler, path, line, message), column))
    elif found and _LEADS_TO_CALLER.match(message):
        # gcc points into the macro; its last note is the line that used it.
        found[-1] = replace(found[-1][0], path=path, line=line), column
    elif found and match["sparse"] and message.startswith(("expected ", "got ")):
        last, column = found[-1]
        found[-1] = replace(last, message=f"{last.message}; {message}"), column


def link_complaints(output: str) -> list[Finding]:
    """Return what ld and modpost said, without what differs from build to build."""
    said = [("link", " ".join(filter(None, found))) for found in _LINKER.findall(output)]
    said += [("modpost", _INCIDENTAL.sub("", text)) for text in _MODPOST.findall(output)]
    return [Finding("L3", tool, "", 0, message) for tool, message in dict.fromkeys(said)]


def reading_of(status: int, output: str, tool: str) -> Reading:
    """What compilers and linkers said in a build. One that failed has an error among it."""
    in_gccs_form = _RUST_PLACE.sub(
        lambda m: f"{m[3]}:{m[4]}: {m[1].partition('[')[0]}: {m[2]}", output
    )
    found = parse_diagnostics(_RUST_SUMMARY.sub("", in_gccs_form), [], tool)
    linking = link_complaints(output)
    found = [each for each in found if each.path or not linking]
    found += [replace(each, message="error: " * bool(status) + each.message) for each in linking]
    if status and not any(map(is_error, found)):
        found.append(Finding("L3", tool, "", 0, f"error: {last_words(output)}"))
    return Reading(not status, found)


def is_error(finding: Finding) -> bool:
    return finding.message.lower().startswith(("error", "fatal error"))


def new_findings(
    before: Sequence[Finding], after: Iterable[Finding], files: Mapping[str, ChangedFile]
) -> list[Finding]:
    """Return the findings that have no counterpart `before`, wherever lines and files moved."""
    by_old_path = {file.old_path: file for file in files.values()} if before else {}
    old: Counter[tuple[str, ...]] = Counter()
    unmoved: Counter[tuple[tuple[str, ...], int | None]] = Counter()
    for finding in before:
        file = by_old_path.get(finding.path)
        kind = kind_of(replace(finding, path=file.path) if file else finding)
        old[kind] += 1
        unmoved[kind, file.line_after(finding.line) if file else finding.line] += 1
    # Of several alike, those still on their old lines are the old ones; then those on kept lines.
    rest = []
    for finding in after:
        kind = kind_of(finding)
        if unmoved[kind, finding.line]:
            unmoved[kind, finding.line] -= 1
            old[kind] -= 1
        else:
            rest.append(finding)
    new = []
    for finding in sorted(rest, key=lambda finding: on_changed_line(finding, files)):
        if old[kind_of(finding)]:
            old[kind_of(finding)] -= 1
        else:
            new.append(finding)
    return new


def on_changed_line(finding: Finding, files: Mapping[str, ChangedFile]) -> bool:
    return finding.path in files and finding.line in files[finding.path].added


def kind_of(finding: Finding) -> tuple[str, ...]:
    """What stays the same of a finding when its lines move."""
    message = _FRAME_SIZE.sub("", _POSITION.sub("", finding.message))
    if finding.tool == "sparse":  # after an error it is made to call its warnings errors
        message = message.partition(": ")[2]
    return finding.tool, finding.path, message
