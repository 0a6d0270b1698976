"""Exporting changed user-space headers, and compiling each alone as usr/include/Makefile does."""

import re

from khtui.kernel.arch import Target
from khtui.verify.context import Verification
from khtui.verify.findings import is_error, new_findings, parse_diagnostics
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.programs import Trouble, last_words, require
from khtui.verify.report import Finding

_EXPORTED = re.compile(r"(?:arch/[^/]+/)?include/uapi/([\w/.+-]+)\.h")
_FOLDER = "usr/include"
# What headers_install.sh and headers_check.pl refuse.
_REFUSAL = re.compile(r"^error: (\S+): (.*)|^(\S+):\d+: (included file .* is not exported)", re.M)


def run(verification: Verification) -> None:
    headers: dict[Target, list[str]] = {}
    for file in verification.present(".h"):
        # Without a compiler for its architecture, its lines are listed as not compiled.
        if _EXPORTED.fullmatch(file.path):
            with verification.preparing("L3", "headers"):
                if target := verification.target_of(file.path):
                    headers.setdefault(target, []).append(file.path)
    for target, paths in headers.items():
        with verification.check("L3", "headers", target.arch) as check:
            require(verification.call, "make", "cc", "perl")
            with verification.objects("headers", target) as objects:
                after = _findings(verification, objects, verification.tree, paths)
                before = []
                if after and not verification.listing:
                    old = [verification.old_path(path) for path in paths]
                    before = _findings(verification, objects, verification.base, old)
            verification.found(check, new := new_findings(before, after, verification.files))
            if not new and (old_error := next(filter(is_error, after), None)):
                verification.skip(check, f"on the base too, {old_error.path}: {old_error.message}")


def _findings(
    verification: Verification, objects: ObjectTree, tree: str, paths: list[str]
) -> list[Finding]:
    sources = {_EXPORTED.sub(rf"{_FOLDER}/\1.h", path): path for path in paths}
    done = objects.make(tree, ["-k", "headers"])
    # Some are exported only by the architectures that have their other half.
    tests = [f"{name[:-2]}.hdrtest" for name in sources if (objects.path / name).exists()]
    if tests and not done.status:
        for test in tests:
            (objects.path / test).unlink(missing_ok=True)
        # No target tests one header, so the recipe of `headers` is pointed at that Makefile.
        recipe = f"hdr-inst=$(build)={_FOLDER} {' '.join(tests)} unused"
        done = objects.make(tree, ["-k", recipe, "headers"])
    output = done.output.replace(f"{verification.checkout.path}/", "")
    found = [
        (each.path, each.line, each.message)
        for each in parse_diagnostics(output, [objects.path], "headers")
    ]
    found += [(a or c, 0, f"error: {b or d}") for a, b, c, d in _REFUSAL.findall(output)]
    if done.status and not found:
        raise Trouble(f"`make headers` failed: {last_words(output)}")
    return [
        Finding("L3", "headers", sources.get(path, path), line, message)
        for path, line, message in dict.fromkeys(found)
    ]
