"""What a commit takes. git decides, on a copy of the index."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.exclusions import is_key_file
from khtui.core.phrases import joined, phrase
from khtui.core.text import decode, some
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git, split_paths
from khtui.kernel.paths import tree_path
from khtui.kernel.worktree import HOLDS_A_KEY, Worktree
from khtui.ledger.entries import Entry
from khtui.series.branches import require_at_rest
from khtui.series.staging import scratch_index, tree_of

_MARKER = re.compile(r"\+(<{7,}|>{7,}|\|{7,}) \S")
_BLANKET_RULE = re.compile(r"/?\*\*?")


class Selection(NamedTuple):
    base: str
    tree: str
    notes: list[str]
    """What the person may expect in it, and will not find."""

    def require_change(self, otherwise: str) -> None:
        if self.base == self.tree:
            raise KhtuiError(joined("\n", [otherwise, *self.notes]))


def from_work_tree(call: Call, paths: Sequence[str] = (), message_file: str = "") -> Selection:
    """As `git commit PATH…`; else as `git commit` if anything is staged; else as `git commit -a`.

    The first and the last take new files too, but for `message_file`.
    """
    git = call.part(Git)
    require_at_rest(git)
    head, named = git.resolve("HEAD"), _inside(call, paths)
    with scratch_index(call) as env:
        staged = tree_of(git, env)
        if staged != head and not named:
            return Selection(head, staged, [phrase("Only what is staged is taken.")])
        new, left_out = _new_files(call, named)
        new = [path for path in new if git.root / path != Path(message_file)]
        if named:
            _add_named(git, env, named, known=[*new, *left_out])
        else:
            git.run("add", "--update", env=env)
        left_out |= _add_new(git, env, new, named=bool(named))
        return Selection(head, _narrowed(git, head, tree_of(git, env), named), _notes(left_out))


def from_entry(call: Call, entry: Entry, paths: Sequence[str] = ()) -> Selection:
    git = call.part(Git)
    if entry.kind not in ("attempt", "queued"):
        raise KhtuiError("Entry {0} is no attempt, so it has no patch to queue.", entry.id)
    tree = _narrowed(git, entry.base, entry.tree, _inside(call, paths))
    changed = {change.path for change in git.changes(entry.base, tree)}
    new = sorted(changed - call.part(Worktree).tracked(changed))
    # An entry that 0.2.0 recorded may hold an untracked key file.
    left_out = _ignored(git, new) | dict.fromkeys(filter(is_key_file, new), HOLDS_A_KEY)
    for row in () if paths else split_paths(git.run("ls-files", "-zv")):
        if row[0] in "hsS" and row[2:] in changed and (git.root / row[2:]).exists():
            left_out[row[2:]] = phrase("it is marked skip-worktree or assume-unchanged")
    tree = git.edit_tree(tree, {path: git.blob_at(entry.base, path) for path in left_out})
    return Selection(entry.base, tree, _notes(left_out))


def require_resolved(git: Git, base: str, tree: str) -> None:
    diff = git.run("diff-tree", "-p", "-M", "-U0", "--text", "-G^[<>|]{7}", base, tree)
    for file in split_diff(decode(diff)):
        for _, number, line in (row for hunk in file.hunks for row in hunk.numbered()):
            if _MARKER.match(line):
                raise KhtuiError(
                    "{0}:{1} is a conflict marker. Resolve the conflict; if the line is meant, "
                    "commit it with git.",
                    file.path,
                    number,
                )


def _inside(call: Call, paths: Sequence[str]) -> list[str]:
    """As for git, a link's name means the link."""
    root = call.project.root
    return [
        str(Path(tree_path(root, str(file.parent)), file.name))
        if file.is_symlink() and file.resolve() != root
        else tree_path(root, str(file))
        for file in (root / path for path in paths)
    ]


def _is_under(path: str, named: Collection[str]) -> bool:
    return not named or any(map(Path(path).is_relative_to, named))


def _narrowed(git: Git, base: str, tree: str, named: Sequence[str]) -> str:
    if not named:
        return tree
    changes = git.changes(base, tree)
    return git.edit_tree(base, {c.path: c.after for c in changes if _is_under(c.path, named)})


def _new_files(call: Call, named: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The untracked files to take, and the others with the reason."""
    git, worktree = call.part(Git), call.part(Worktree)
    new = [path for path in worktree.untracked() if _is_under(path, named)]
    left_out = {path: why for path, why in worktree.left_out().items() if _is_under(path, named)}
    if named:  # naming lifts every objection but that to a key
        new += [path for path, why in left_out.items() if why != HOLDS_A_KEY]
    others = set(split_paths(git.run("ls-files", "-zo", "--exclude-standard", "--", *named)))
    for clone in sorted(path.removesuffix("/") for path in others if path.endswith("/")):
        left_out[clone] = phrase("it is a repository of its own")
    ignored = _ignored(git, [path for path in new if path not in others])
    left_out = {path: why for path, why in left_out.items() if path not in new}
    return [path for path in new if path not in ignored], left_out | ignored


def _ignored(git: Git, paths: Sequence[str]) -> dict[str, str]:
    """A snapshot has the sources that a personal rule hides. Debian's `/*` hides nothing here."""
    if not paths:
        return {}
    listing = os.fsencode("".join(f"./{path}\0" for path in paths))
    env = {"GIT_LITERAL_PATHSPECS": "0"}  # check-ignore refuses that setting
    fields = split_paths(
        git.attempt("check-ignore", "-vz", "--stdin", stdin=listing, env=env).stdout
    )
    return {
        path.removeprefix("./"): phrase("git ignores it")
        for source, rule, path in zip(fields[::4], fields[2::4], fields[3::4], strict=True)
        if rule[0] != "!" and not (source == ".gitignore" and _BLANKET_RULE.fullmatch(rule))
    }


def _add_named(git: Git, env: Mapping[str, str], named: list[str], known: list[str]) -> None:
    """`git commit PATH` overlooks a file marked skip-worktree, but not one assumed unchanged."""
    rows = split_paths(git.run("ls-files", "-zt", "--", *named, env=env))
    known = [*known, *(row[2:] for row in rows)]
    known += split_paths(git.run("ls-tree", "-z", "--name-only", "HEAD", "--", *named))
    for name in named:
        if not any(_is_under(path, [name]) for path in known):
            exists = os.path.lexists(git.root / name)
            raise KhtuiError(
                phrase(
                    "git sees no file in {0}. To take an ignored one, stage it with `git add -f`.",
                    name,
                )
                if exists
                else phrase("There is no file or folder {0} in the tree.", name)
            )
    listing = os.fsencode("".join(f"{row[2:]}\0" for row in rows if row[0] != "S"))
    for option in ("--no-assume-unchanged", "--remove"):
        git.run("update-index", option, "-z", "--stdin", stdin=listing, env=env)


def _add_new(git: Git, env: Mapping[str, str], paths: list[str], *, named: bool) -> dict[str, str]:
    """Returns those that are left out."""
    outside = set() if named else _outside_sparse_checkout(git, env, paths)
    listing = os.fsencode("".join(f"{path}\0" for path in paths if path not in outside))
    git.run(
        "update-index", "--add", "--replace", "--remove", "-z", "--stdin", stdin=listing, env=env
    )
    return dict.fromkeys(sorted(outside), phrase("it is outside the sparse checkout"))


def _outside_sparse_checkout(git: Git, env: Mapping[str, str], paths: list[str]) -> set[str]:
    setting = git.attempt("config", "--type=bool", "core.sparseCheckout", env=env).stdout
    if not paths or setting != b"true\n":
        return set()
    listing = os.fsencode("\0".join(paths))
    options = ("--force", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
    git.attempt("add", *options, stdin=listing, env=env)  # it takes those inside, and fails
    return set(paths).difference(split_paths(git.run("ls-files", "-z", env=env)))


def _notes(left_out: Mapping[str, str]) -> list[str]:
    return [
        phrase(
            "Left out, as {0}: {1}",
            reason,
            some((p for p, why in left_out.items() if why == reason), 20),
        )
        for reason in dict.fromkeys(left_out.values())
    ]
