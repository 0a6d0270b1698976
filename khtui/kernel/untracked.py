"""The untracked files that no ignore rule hides, without walking the whole tree each time."""

import posixpath
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path

from khtui.core.project import Project
from khtui.kernel.git import Git
from khtui.kernel.watching import TreeWatch

_SOURCE_RULES = Path(__file__).with_name("source.gitignore")
_BLANKET_RULES = ("/*", "/**", "*", "**")
_MOST_ASKED = 50
"""git compares each file with each path that it is given."""
_BEAR_ON_OTHERS = {".gitignore", ".git"}


class Untracked:
    def __init__(self, project: Project) -> None:
        self._git = project.part(Git)
        self._personal_rules = project.location.common_dir / "info" / "exclude"
        # A pooled worktree is not worth thousands of the user's watches.
        self._changes = project.part(TreeWatch).changes() if project.main is project else None
        self._listed: list[str] = []
        self._rests_on: object = None

    def paths(self, index: Mapping[str, str]) -> list[str]:
        """List them as git does. `index` is the environment that names one state of the index."""
        options = self.ignore_options()
        listing = ("ls-files", "-z", "--others", *options)
        rests_on = (dict(index), options, self._outside_rules())
        with self._changes.taken() if self._changes else nullcontext() as written:
            if written is None or rests_on != self._rests_on or not _are_few_and_plain(written):
                self._listed = self._git.fields(*listing, env=index)
            elif written:
                found = self._git.fields(*listing, "--", *written, env=index)
                self._listed = sorted({*self._listed} - written | {*found})
            self._rests_on = rests_on
        return self._listed

    def forget(self) -> None:
        self._rests_on = None

    def ignore_options(self) -> list[str]:
        lifting = (f"--exclude={rule}" for rule in self._rules_lifting_blanket())
        return ["--exclude-standard", f"--exclude-from={_SOURCE_RULES}", *lifting]

    def _outside_rules(self) -> object:
        """The ignore rules in files that the watch does not see."""
        named = self._git.answer("config", "--path", "core.excludesFile")
        file = self._git.root / named if named else self._git.default_excludes
        return _rules_in(file), _rules_in(self._personal_rules)

    def _rules_lifting_blanket(self) -> list[str]:
        """Rules that undo a blanket one, such as Debian's `/*`, and keep the specific ones."""
        rules = _rules_in(self._git.root / ".gitignore")
        blanket = next((rule for rule in rules if rule in _BLANKET_RULES), None)
        if not blanket:
            return []
        personal = _rules_in(self._personal_rules)
        specific = [rule for rule in (*personal, *rules) if rule not in _BLANKET_RULES]
        if blanket == "/*":
            # These outrank every .gitignore below, so confine them to the top folder.
            specific = [_at_top(rule) for rule in specific]
        return [f"!{blanket}", *specific]


def _are_few_and_plain(paths: set[str]) -> bool:
    return len(paths) <= _MOST_ASKED and _BEAR_ON_OTHERS.isdisjoint(map(posixpath.basename, paths))


def _rules_in(path: Path) -> list[str]:
    if not path.is_file():
        return []
    lines = map(str.rstrip, path.read_text("utf-8-sig", errors="replace").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def _at_top(rule: str) -> str:
    negation, pattern = ("!", rule[1:]) if rule.startswith("!") else ("", rule)
    return rule if "/" in pattern.rstrip("/") else f"{negation}/{pattern}"
