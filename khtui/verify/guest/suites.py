"""Choosing the KUnit test files that cover a change."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from khtui.code.impact import touched_symbols
from khtui.code.parsing.c_lines import LineMap
from khtui.code.parsing.parse import definitions
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.survey import Survey

REGISTERS_SUITE = r"^kunit_test_(init_section_)?suites?\("
_TEST_WORD = re.compile(r"(?:^|[-_])(?:kunit|tests?)(?=$|[-_])")
_TEST_FOLDERS = ("test", "tests", "kunit")
_SANITIZERS = ("mm/kasan", "mm/kmsan", "mm/kfence", "kernel/kcsan")
_SMALL_FOLDER = 4
"""Where a folder has no more test files than this, they are all run for any change in it."""
_MOST_NEAR, _MOST_FAR = 12, 3


@dataclass(frozen=True)
class ChosenSuites:
    """The test files to run."""

    files: list[str]
    left_out: int
    """How many more test files use the changed code, less directly."""


def choose(survey: Survey, changed: Sequence[ChangedFile], distant: bool) -> ChosenSuites:
    if not changed:
        return ChosenSuites([], 0)
    tests = {path: survey.text(path) for path, _ in sorted(survey.matches(REGISTERS_SUITE, ".c"))}
    folders = {posixpath.dirname(path) for path in tests} | set(map(_home, tests))
    markers = (f"{folder}/.kunitconfig" for folder in folders)
    configured = {_home(marker) for marker in markers if survey.text(marker)}
    return covering(changed, tests, configured, distant)


def covering(
    changed: Iterable[ChangedFile],
    tests: Mapping[str, str],
    configured: Collection[str],
    distant: bool = True,
) -> ChosenSuites:
    """Choose among `tests`, given as path and text. `configured` folders have a .kunitconfig."""
    words = {path: set(re.findall(r"\w+", text)) for path, text in tests.items()}
    crowd = Counter(map(_home, tests))
    chosen: set[str] = set()
    related: set[str] = set()
    for file in changed:
        touched = touched_symbols(file.old_text.encode(), file.new_text.encode())
        scores = _scores(file, touched, words)
        ranked = sorted(scores, key=lambda test: (-scores[test], test))
        near = [test for test in ranked if _is_near(test, file.path)]
        home = _home(file.path)
        whole_folder = home in configured or (distant and crowd[home] <= _SMALL_FOLDER)
        own = {
            test
            for test in tests
            if _is_own_test(test, tests[test], file) or (whole_folder and _home(test) == home)
        }
        # A distant test brings its whole subsystem into the kernel, so it is the last resort.
        direct = [t for t in ranked if words[t] & touched and _home(t) not in _SANITIZERS]
        far = [test for test in ranked if test.startswith("lib/")] or ([] if own else direct)
        chosen |= own | {*near[:_MOST_NEAR], *([] if near or not distant else far[:_MOST_FAR])}
        related |= set(scores)
    return ChosenSuites(sorted(chosen), len(related - chosen))


def _scores(
    file: ChangedFile, touched: set[str], words: Mapping[str, set[str]]
) -> dict[str, float]:
    """Score how much each test uses the file. A changed name counts most, a common one least."""
    weights = {}
    for each in definitions(file.new_text.encode(), file.path):
        visible = file.path.endswith(".h") or (each.kind == "function" and not each.static)
        # A header's other names are not affected; a C file's functions may call the changed one.
        if visible and each.kind != "member" and (each.name in touched or file.path[-1] == "c"):
            weights[each.name] = 10 if each.name in touched else 1
    if file.path.endswith(".S"):
        weights = dict.fromkeys(
            re.findall(r"(?:SYM_\w+|EXPORT_SYMBOL\w*)\((\w+)", file.new_text), 1
        )
    scores: dict[str, float] = {}
    for name, weight in weights.items():
        users = [test for test in words if name in words[test]]
        for test in users:
            scores[test] = scores.get(test, 0) + weight / len(users)
    return scores


def _is_own_test(test: str, text: str, file: ChangedFile) -> bool:
    """Whether the test is named after the file, or is compiled together with it."""
    path, same_subject = file.path, _subject(test) == _subject(file.path)
    if not _is_near(test, path):
        return same_subject and test.startswith("lib/") and not path.startswith("drivers/")
    private = not path.startswith("include/") and _includes(text, path)
    return same_subject or private or _includes(file.new_text, test)


def _is_near(test: str, path: str) -> bool:
    home = _home(test)
    if "include/" in path:
        # include/drm/x.h and include/linux/regmap.h go with the folders named in them.
        names = {PurePosixPath(path).stem, PurePosixPath(path).parent.name}
        return home.startswith("lib") or posixpath.basename(home) in names
    return path.startswith(f"{home}/") or (home == "lib" and "/lib/" in path)


def _home(path: str) -> str:
    """Return the folder of the code that a test file is about."""
    folder = PurePosixPath(path).parent
    is_test_folder = folder.name in _TEST_FOLDERS and str(folder) != "lib/kunit"
    return str(folder.parent if is_test_folder else folder)


def _subject(path: str) -> str:
    return _TEST_WORD.sub("", PurePosixPath(path).stem).strip("-_").replace("-", "_")


def _includes(text: str, path: str) -> bool:
    """Whether `text` includes a file that is named like `path`."""
    name = posixpath.basename(path)
    written = LineMap(text).includes.values() if name in text else ()
    return any(posixpath.basename(each[1:]) == name for each in written)
