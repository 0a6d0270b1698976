"""A trial as a patch that adds it to the kernel, in the form that KUnit's documents give."""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import partial
from itertools import count

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.kernel.arch import arch_of, current_srcarch
from khtui.kernel.git import Git
from khtui.kernel.kbuild import Kbuild
from khtui.kernel.kconfig import ConfigEntry, Kconfig, entry_pattern, statements
from khtui.kernel.paths import folders_above
from khtui.mail.messages import wrapped
from khtui.series.correspondence import KunitPatch
from khtui.series.messages import identity, usual_prefix
from khtui.verify.lab.helpers import HEADER, helpers_in
from khtui.verify.lab.trial import Trial

_LICENCE = re.compile(r"(?m)^(?://|/\*) *SPDX-License-Identifier: *(.*?) *(?:\*/)?$\n?")
_HEADING = re.compile(r"\s*(?://[^\n]*\n?|/\*.*?\*/\n?)", re.S)
_SUFFIX = "_KUNIT_TEST"
_BEYOND_AN_ENTRY = {
    *("config", "menuconfig", "choice", "endchoice", "comment"),
    *("menu", "endmenu", "if", "endif", "source"),
}
_REGISTERS = phrase("memory of the test's own, or a regmap with its own reg_read and reg_write")
_TREE = phrase("a device tree overlay, applied with of_overlay_apply_kunit()")
_STUB = phrase("kunit_activate_static_stub(), with KUNIT_STATIC_STUB_REDIRECT() in the function")
_UPSTREAM = {
    HEADER: "<kunit/test.h>",
    "trial_device": phrase("the bus's own device, such as struct platform_device"),
    "trial_platform": "kunit_platform_device_alloc(), kunit_platform_device_add()",
    "trial_i2c": phrase("an adapter of the test's own, and i2c_new_client_device()"),
    "trial_spi": phrase("a controller of the test's own, and spi_new_device()"),
    "trial_pci": phrase("a struct pci_dev of the test's own"),
    "TRIAL_CASES": "struct kunit_suite, kunit_test_suite()",
    "trial_probe": "kunit_platform_device_prepare_wait_for_probe(), device_attach()",
    "trial_remove": "device_release_driver()",
    "trial_interrupt": phrase("a direct call of the handler"),
    "trial_clocks_on": phrase("a clock that counts, registered with clk_hw_register_kunit()"),
    **dict.fromkeys(("trial_set", "trial_get", "trial_fill"), _REGISTERS),
    **dict.fromkeys(("trial_node", "trial_child", "trial_property", "trial_string"), _TREE),
    **dict.fromkeys(("trial_fail", "trial_calls", "TRIAL_REPLACE"), _STUB),
}
_Owners = dict[str, tuple[str, str]]
"""Options, outermost first, each with its Kconfig file and its type."""
_Lines = list[tuple[str, str]]
"""Lines of Kconfig files, each after its path."""


def kunit_patch(call: Call, tree: str, text: str) -> KunitPatch:
    """The mail that adds a trial to `tree`, and what in it the kernel does not have."""
    git, trial = call.part(Git), Trial(text)
    if not (blob := git.blob_at(tree, trial.path)):
        raise KhtuiError("The trial goes in {0}, which that change's tree lacks.", trial.path)
    source, stem = git.read(blob), trial.path.removesuffix(".c")
    name = posixpath.basename(stem)
    path = next(p for n in _numbers() if not git.blob_at(tree, p := f"{stem}{n}_kunit.c"))
    owners, tests = _options(call, tree, trial.path)
    owner = next(reversed(owners), "")
    prefix = re.sub(r"\W", "_", name, flags=re.A).upper()
    if owner:  # as `core` alone would say nothing
        prefix = owner if prefix in owner else f"{owner}_{prefix}"
    names = (f"{prefix}{n}{_SUFFIX}" for n in _numbers())
    option = next(each for each in names if not _defining(tests, each))
    kconfig = owners[owner][0] if owner else _nearest_kconfig(git, tree, trial.path)
    test = _as_file(trial, decode(source))
    include = f'\n#ifdef CONFIG_{option}\n#include "{posixpath.basename(path)}"\n#endif\n'
    entry = _entry(option, f"{name}.c", owners)
    edits = {
        path: git.store(test.encode()),
        trial.path: git.store(source.rstrip(b"\n") + b"\n" + include.encode(), blob.mode),
        kconfig: git.store(_with_entry(git.read_at(tree, kconfig) or b"", owner, entry)),
    }
    missing = [
        phrase("{0}:{1}: replace {2} with {3}", path, ",".join(map(str, at)), word, _instead(word))
        for word, at in helpers_in(test).items()
    ]
    warning = ["This does not build yet: it uses helpers that only khtui has.", *missing, ""]
    subject = f"{usual_prefix(call, 'HEAD', [trial.path])}add a KUnit test for {name}.c"
    body = f"Include the test at the end of {name}.c, so that it can call the static functions."
    head = [f"From: {identity(call)}", f"Subject: [PATCH] {subject}"]
    head += ["MIME-Version: 1.0", "Content-Type: text/plain; charset=UTF-8"]
    head += ["Content-Transfer-Encoding: 8bit", "", wrapped(body), "---"]
    diff = decode(git.diff(tree, git.edit_tree(tree, edits)))
    return KunitPatch("\n".join([*head, *(warning if missing else []), diff]), missing)


def _instead(helper: str) -> str:
    return _UPSTREAM.get(helper) or phrase("code of the test's own")


def _numbers() -> Iterator[str]:
    return (f"_{number}" if number > 1 else "" for number in count(1))


def _as_file(trial: Trial, source: str) -> str:
    """The trial without its `in:` line, under its own licence or else that of its source."""
    found = _LICENCE.search(trial.text) or _LICENCE.match(source)
    body = _LICENCE.sub("", _HEADING.sub("", trial.text, count=1), count=1).strip("\n")
    about = f"/* KUnit tests for {posixpath.basename(trial.path)}, which includes this file. */"
    return f"// SPDX-License-Identifier: {found[1] if found else 'GPL-2.0'}\n{about}\n\n{body}\n"


def _options(call: Call, tree: str, path: str) -> tuple[_Owners, _Lines]:
    """The options that the file is built under, and the lines that name a test's option."""
    git = call.part(Git)
    read, arch = partial(git.read_at, tree), arch_of(path) or current_srcarch(call.environ)
    # A folder may be entered for any of several options, and none of those is then needed.
    builds = Kbuild(read, arch).builds(path)[:1]
    needed = [name for each in builds for name in ConfigEntry("", path, 0, each.condition).required]
    lines, owners = _kconfig_lines(git, tree, [*needed, _SUFFIX]), {}
    for option in needed:
        if files := _defining(lines, option):
            file = max(files, key=lambda each: len(posixpath.commonpath([each, path])))
            owners[option] = file, Kconfig({file: read(file)}.get, arch, file).kind(option)
    return owners, lines


def _kconfig_lines(git: Git, tree: str, words: list[str]) -> _Lines:
    """Those that hold any of the words. One search serves all, as it reads the whole tree."""
    search = ("grep", "-azF", "--no-color", "--no-line-number", "--no-column")
    env = git.without_index | {"GIT_LITERAL_PATHSPECS": "0"}
    found = git.attempt(*search, *(f"-e{word}" for word in words), tree, "--", "*Kconfig*", env=env)
    return re.findall(r"[^:\n]*:([^\0]*)\0(.*)\n", os.fsdecode(found.stdout))


def _defining(lines: _Lines, option: str) -> list[str]:
    entry = re.compile(entry_pattern([option]))
    return [path for path, line in lines if entry.search(line)]


def _nearest_kconfig(git: Git, tree: str, path: str) -> str:
    # The top folder's only includes others. Tests of what is always built are in Kconfig.debug.
    places = [*(f"{folder}/Kconfig" for folder in folders_above(path)[:-1]), "lib/Kconfig.debug"]
    if found := next((each for each in places if git.blob_at(tree, each)), None):
        return found
    raise KhtuiError("No Kconfig file is above {0}, so the test's option has no place.", path)


def _entry(option: str, file: str, owners: _Owners) -> str:
    # Built-in code cannot call a KUnit that is a module, so then the file must be in one too.
    modular = [name for name, (_, kind) in owners.items() if kind == "tristate"][-1:]
    needs = dict.fromkeys([*modular, *[*owners][-1:], "KUNIT" if modular else "KUNIT=y"])
    lines = [
        f'bool "KUnit tests for {file}" if !KUNIT_ALL_TESTS',
        f"depends on {' && '.join(needs)}",
        *(f"depends on KUNIT=y || {name}=m" for name in modular),
        "default KUNIT_ALL_TESTS",
        "help",
        f"  Build the KUnit tests for {file}.",
        "  For more information on KUnit and unit tests in general, see",
        "  Documentation/dev-tools/kunit/.",
        "",
        "  If unsure, say N.",
    ]
    return "\n".join([f"config {option}", *(line and f"\t{line}" for line in lines)])


def _with_entry(content: bytes, owner: str, entry: str) -> bytes:
    """Put the entry after its owner's, or after the choice that holds that; else at the end."""
    text = content.decode(errors="surrogateescape")
    lines = text.rstrip("\n").split("\n")
    at, is_past, in_choice = len(lines), False, False
    for first, _last, word, rest in statements(text):
        if is_past and not in_choice and word in _BEYOND_AN_ENTRY:
            at = first - 1
            break
        in_choice = word == "choice" or (in_choice and word != "endchoice")
        is_past |= word in ("config", "menuconfig") and rest == owner
    while 0 < at < len(lines) and lines[at - 1][:1] in ("", "#"):  # these go with what follows
        at -= 1
    lines[at:at] = ["", entry, *[""] * bool(lines[at:] and lines[at])]
    return "\n".join([*lines, ""]).encode(errors="surrogateescape")
