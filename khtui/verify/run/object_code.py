"""Reading an object's machine code, in a form that can be compared with another's."""

import re
from pathlib import Path

from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.host.results import digest
from khtui.verify.steps import Disassemble, ObjectCode

# The last line is a hash of all that is loaded, with its sizes and its global symbols.
_DUMP = r""""$1" -t -dr --no-show-raw-insn "$2" || exit
loaded=$(readelf -SW "$2" | sed -n 's/^ *\[ *[0-9]*\] //p' |
	awk 'NF == 10 && $7 ~ /A/ && $1 !~ /^\.(discard|note)/ { print $1, $5 }')
{
	echo "$loaded"
	readelf -sW "$2" | awk '$5 == "GLOBAL" || $5 == "WEAK" { print $2, $3, $5, $8 }' | sort
	"$1" -sr $(echo "$loaded" | awk '{ print "-j", $1 }') -j .text "$2" | tail -n +4
} | sha256sum"""
_SYMBOL = re.compile(r"^([0-9a-f]+) .{6}F \S+\s+([0-9a-f]+) (?:\S+ )?(\S+)$", re.M)
_FUNCTION = re.compile(r"^[0-9a-f]+ <(\S+)>:\n((?:.+\n)*)", re.M)
_ROW = re.compile(r"^\s*([0-9a-f]+):\s(.*)", re.M)
# What moves when another function or string grows: an address, and an offset into a section.
_PLACE = re.compile(r"(?:0x)?[0-9a-f]+ (?=<)|(?<=\s)(\.[\w.]+)[+-]0x[0-9a-f]+$")
_COPY = re.compile(r"\..*")


def disassemble(bench: Bench, step: Disassemble) -> ObjectCode:
    def read() -> ObjectCode:
        folder = Path(step.object).parent
        done = bench.run(["sh", "-c", _DUMP, "sh", step.target.objdump, step.object], folder)
        if done.status or not (whole := re.search(r"^([0-9a-f]{64})  -$", done.output, re.M)):
            raise Trouble("objdump failed: {0}", last_words(done.output))
        return ObjectCode(whole[1], _functions(done.output))

    return bench.remembered(ObjectCode, read, "code", step.object)


def _functions(dump: str) -> dict[str, tuple[int, str]]:
    """Each one's size and a hash of its instructions. Its cold part and clones count for it."""
    spans = {name: (int(at, 16), int(size, 16)) for at, size, name in _SYMBOL.findall(dump)}
    found: dict[str, tuple[int, str]] = {}
    for symbol, body in sorted(_FUNCTION.findall(dump)):
        if symbol in spans and not symbol.startswith("__pfx_"):
            (start, size), name = spans[symbol], _COPY.sub("", symbol)
            rows = (text for at, text in _ROW.findall(body) if int(at, 16) < start + size)
            total, code = found.get(name, (0, ""))
            found[name] = total + size, digest(code, [_PLACE.sub(r"\1", row) for row in rows])
    return found
