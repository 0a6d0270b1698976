"""Compiling changed device trees (L3), which needs no cross compiler."""

import posixpath
import re
from pathlib import Path

from khtui.verify.change.coverage import Coverage
from khtui.verify.change.preprocessed import Preprocessed
from khtui.verify.context import Verification
from khtui.verify.findings import is_error, new_findings
from khtui.verify.host.object_tree import Configuration
from khtui.verify.host.programs import Trouble, last_words, require
from khtui.verify.report import Finding

SUFFIXES = (".dts", ".dtsi", ".dtso")
BINDINGS = "include/dt-bindings/"
_PREFIXES = "scripts/dtc/include-prefixes"
# As scripts/Makefile.dtbs does it under W=1.
_PREPROCESS = f"cc -E -nostdinc -I {_PREFIXES} -undef -D__DTS__ -x assembler-with-cpp"
_COMPILE = (
    f'{_PREPROCESS} -o /tmp/$$.dts "$2" && '
    f'"$1" -O dtb -o /dev/null -b 0 -i "$(dirname "$2")" -i {_PREFIXES} -Wno-unique_unit_address '
    "-Wunique_unit_address_if_enabled /tmp/$$.dts; status=$?; rm -f /tmp/$$.dts; exit $status"
)
_MESSAGE = re.compile(
    r"^(?:(?P<fatal>Error): )?(?P<path>[^\s:]+):(?P<line>\d+)[\d.:-]*:? "
    r"(?P<message>(?(fatal)|(?:Warning|ERROR|(?:fatal )?error|warning)\b).*)",
    re.M,
)


def is_device_tree(path: str) -> bool:
    return path.endswith(SUFFIXES) or ("/boot/dts/" in path and path.endswith(".h"))


def run(verification: Verification, coverage: Coverage) -> None:
    changed = [
        path for path in verification.files if is_device_tree(path) or path.startswith(BINDINGS)
    ]
    if not changed:
        return
    with verification.check("L3", "dtc") as check:
        require(verification.call, "cc", "make", "flex", "bison", "rg")
        boards: dict[str, None] = {}
        for path in changed:
            found = _boards(verification, path)
            boards |= dict.fromkeys(found)
            if not found and is_device_tree(path) and verification.files[path].after:
                verification.gap(f"No device tree includes {path}, so it was not compiled.")
        target = verification.target()
        with verification.objects("dtc", target) as objects:
            objects.configure(
                verification.base, Configuration("allnoconfig", target, "allnoconfig")
            )
            dtc = objects.path / "scripts/dtc/dtc"
            done = objects.make(verification.base, ["CONFIG_DTC=y", "scripts_dtc"])
            if done.status:
                raise Trouble(f"dtc could not be built: {last_words(done.output)}")
            after = verification.each(
                lambda path: _compile(verification, dtc, verification.tree, path), boards
            )
            pairs = [(path, found) for path, found in zip(boards, after, strict=True) if found]
            for new in verification.each(lambda pair: _compare(verification, dtc, *pair), pairs):
                verification.found(check, new)
        for board in boards:
            if any(lines for path, lines in coverage.pending.items() if path.startswith(BINDINGS)):
                _prove(verification, coverage, board)
        verification.note(f"Compiled {len(boards)} device trees.")


def _compare(
    verification: Verification, dtc: Path, path: str, after: list[Finding]
) -> list[Finding]:
    file = verification.files.get(path)
    if file and not file.before:
        return [
            finding for finding in after if finding.path in verification.files or is_error(finding)
        ]
    before = _compile(verification, dtc, verification.base, file.old_path if file else path)
    new = new_findings(before, after, verification.files)
    if not new and any(map(is_error, after)):
        verification.gap(f"{path} does not compile, and did not before the change either.")
    return new


def _prove(verification: Verification, coverage: Coverage, board: str) -> None:
    """A binding's macro may have device trees as its only users."""
    with verification.checkout.showing(verification.tree) as source:
        output = verification.run([*_PREPROCESS.split(), "-dD", f"./{board}"], source).output
        text = output.replace(f'"{_PREFIXES}/dt-bindings/', f'"{BINDINGS}')
        coverage.strike(coverage.held_by(Preprocessed(text, source, {})))


def _boards(verification: Verification, path: str) -> list[str]:
    """The .dts and .dtso files that are, or include, this file."""
    found, fresh = {path}, {path}
    while fresh:
        names = "|".join(re.escape(posixpath.basename(each)) for each in fresh)
        options, pattern = ["-l", "-g*.dts", "-g*.dts[io]"], rf'include.*["</]({names})[">]'
        fresh = set(verification.search(verification.tree, options, pattern, ["arch", "drivers"]))
        fresh -= found
        found |= fresh
    deleted = {path for path, file in verification.files.items() if not file.after}
    return sorted(each for each in found - deleted if each.endswith((".dts", ".dtso")))


def _compile(verification: Verification, dtc: Path, tree: str, path: str) -> list[Finding]:
    with verification.checkout.showing(tree) as source:
        done = verification.run(["sh", "-c", _COMPILE, "sh", dtc, f"./{path}"], source, [dtc])
        found = [
            Finding(
                "L3",
                "dtc",
                str((source / match["path"]).resolve()).removeprefix(f"{source.resolve()}/"),
                int(match["line"]),
                f"error: {match['message']}" if match["fatal"] else match["message"],
            )
            for match in _MESSAGE.finditer(done.output)
        ]
    verification.call.log(done.output)
    if done.status and not any(map(is_error, found)):
        found.append(Finding("L3", "dtc", path, 0, f"error: {last_words(done.output)}"))
    return found
