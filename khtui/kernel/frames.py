"""What one line of a splat says about the stack, as each architecture and decoder prints it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from khtui.kernel.rust_symbols import demangled

Role = Literal["running", "caller", "link", "callee", "unsure"]
"""The instruction itself; a return address; a register that may hold one; the function that a
32-bit arm frame returns from; a word on the stack that the kernel does not vouch for."""

PLACE = r"(?<![\w+./-])([\w+./-]+\.(?:[chS]|rs)):(\d{1,8})"
OFFSET = r"\+0x([0-9a-f]{1,8})/0x([0-9a-f]{1,8})"
UNSURE = rf"\? [\w.]+{OFFSET}"
NAME = r"(?:\? )?(?<![\w.])[A-Za-z_][\w.]*+"
"""A frame's function, with the kernel's doubt."""
_PLACE = re.compile(PLACE)
_ANYWHERE = re.compile(rf"{NAME}(?:{OFFSET}(?: \(unreliable\))?| {PLACE} \[inline\])")
_ADDRESS = r"(?:\[<?[\w()]{1,18}>?\][ ]*+)"
_RUST_PATH = r"(?:<[\w:<>&, ]{1,300}>|\w++)(?:::(?:\w++|<[\w:<>&, ]{1,300}>|\{[\w#:]{1,40}\}))++"
_SYMBOL = re.compile(
    rf"\.?(?P<name>{_RUST_PATH}|[A-Za-z_]\w*+)(?:[.$][\w.$]++)?(?P<offset>{OFFSET})?(?P<rest>.*)",
    re.A,
)
_MODULE = re.compile(r" \[(?!inline\])(\w+)(?: [0-9a-f]+)?\]|:\d+\)+ (\w+)$")
# What stands before the symbol. Each group is named after the role that it gives.
_LEAD = re.compile(
    rf"""\s*+(?:</?[A-Z#]{{2,5}}>\ *+)?
    (?:(?P<running>(?:[RE]?IP|NIP|e?pc|ERA)(?:\ *+:)?\ ++(?:[0-9a-f]{{4}}:)?|PC\ is\ at[ ]
        |Krnl\ PSW\ ?:\ \w+\ \w+\ \(|-+\ interrupt:\ \w+\ at\ )
      |(?P<link>(?:lr|LR|ra)(?:\ *+(?:[:=]|is\ at))?\ ++|\((?=\[<))
      |(?:.*,\ at:|caller\ is)\ )?
    (?:[0-9a-f]{{8,16}}\ (?=\S+\+0x))?{_ADDRESS}{{0,2}}(?P<unsure>\?\ )?""",
    re.VERBOSE,
)
_ARM = re.compile(rf"\s*+{_ADDRESS}?\(?([\w.]++(?: \[\w+\])?)\)? from {_ADDRESS}?\(?(.*)")
# Without an offset, only a decoder's file and line tell a frame from a sentence.
_DECODED = re.compile(rf" \({PLACE}[ )]| {PLACE}(?::\d+)?(?: \[\w+\]| \(\w+ \d+\)|,|\s*$)")
_IN_HEADING = re.compile(rf"(?:{PLACE}(?: at)?| in:?| at| @) (?=[A-Za-z_<])")
_GENERICS = re.compile(r" as [\w:]+|(?:::)?(?<!^)<[^<>]*>|::\{[^}]*\}")


@dataclass
class Site:
    """A point in the code. It has a function, a place, or both."""

    function: str = ""
    path: str = ""
    line: int = 0
    module: str = ""
    offset: int | None = None
    size: int = 0
    role: Role = "caller"
    machinery: bool = False


def sites_in(line: str) -> list[Site]:
    """Return the frames in a line of a trace or a register dump, innermost first."""
    if "+0x" not in line and not _PLACE.search(line):
        return []
    if (arm := _ARM.match(line)) and (callers := _symbol(arm[2], "caller")):
        name, _, module = arm[1].partition(" ")
        callee = Site(name.partition(".")[0], module=module.strip("[]"), role="callee")
        return callers if name[0].isdigit() else [callee, *callers]
    lead = _LEAD.match(line)
    assert lead  # all of it is optional
    roles: tuple[Role, ...] = ("unsure", "running", "link")
    role: Role = next((each for each in roles if lead[each]), "caller")
    return _symbol(line[lead.end() :], "unsure" if "(unreliable)" in line else role)


def sites_anywhere(text: str) -> Iterator[Site]:
    """Yield frames in any surroundings, such as a sentence or a log that has its prefixes."""
    for line in text.split("\n"):
        if "/0x" in line or "[inline]" in line:
            for found in _ANYWHERE.finditer(line):
                yield from sites_in(found[0])


def sites_in_heading(heading: str) -> list[Site]:
    """Return the function that a heading blames, or else only its file and line."""
    place = place_in(heading)
    warns = heading.startswith("WARNING: ")
    for lead in _IN_HEADING.finditer(heading):
        if sites := _symbol(heading[lead.end() :], "running" if warns else "caller"):
            if place and not sites[0].path:
                sites[0].path, sites[0].line = place
            return sites
    return [Site("", *place)] if place else []


def place_in(text: str) -> tuple[str, int] | None:
    found = _PLACE.search(text)
    return (re.sub(r"^(?:\.{0,2}/)+", "", found[1]), int(found[2])) if found else None


def _symbol(text: str, role: Role) -> list[Site]:
    found = _SYMBOL.match(text)
    if not found or not (found["offset"] or _DECODED.match(found["rest"])):
        return []
    # Past a comma, a heading goes on about other things.
    rest = found["rest"].partition(",")[0].rstrip()
    named = _MODULE.search(rest)
    module = (named[1] or named[2]) if named else ""
    # decode_stacktrace.sh lists the places of inlined code first.
    sites = [Site("", path, int(line), module, role=role) for path, line in _PLACE.findall(rest)]
    sites = sites or [Site(module=module, role=role)]
    sites[-1].function = _function(found["name"])
    if found["offset"]:
        sites[-1].offset, sites[-1].size = (int(each, 16) for each in found["offset"].split("/"))
    return sites


def _function(name: str) -> str:
    if "::" in name:
        return re.sub(r"[^\w:]", "", _GENERICS.sub("", name))
    return demangled(name)
