"""What a commit takes. git decides, on a copy of the index."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.exclusions import is_key_file
from khtui.core.operations import doc
from khtui.core.phrases import joined, phrase
from khtui.core.text import some
from khtui.kernel.git import Git, join_paths, split_paths
from khtui.kernel.indexes import copied_index, marked_files
from khtui.kernel.merge import new_markers
from khtui.kernel.parts import Span, part_of, read_spans
from khtui.kernel.paths import tree_path
from khtui.kernel.worktree import HOLDS_A_KEY, IS_A_CLONE, IS_A_TRIAL, Worktree
from khtui.ledger.entries import Entry
from khtui.series.branches import require_at_rest
from khtui.series.staging import tree_of

Paths = Annotated[tuple[str, ...], doc("Take these files or folders, not what is staged.")]
Lines = Annotated[
    tuple[str, ...], doc("Take only these: PATH:10-20, or exactly PATH:+12,-11 as in the diff.")
]
_BLANKET_RULE = re.compile(r"/?\*\*?")


class Taken(NamedTuple):
    """The change that a commit takes, as two trees."""

    base: str
    tree: str
    notes: list[str]
    """What the person may expect in it, and will not find."""


def select(
    call: Call,
    entry: Entry | None,
    paths: Sequence[str],
    otherwise: str,
    message_file: str = "",
    lines: Sequence[str] = (),
) -> Taken:
    """What to commit of an attempt, or else of the work tree. If nothing, it raises `otherwise`."""
    paths = [*paths, *(read_spans(spec)[0] for spec in lines)]
    taken = _from_entry(call, entry, paths) if entry else _from_work_tree(call, paths, message_file)
    if lines:
        taken = taken._replace(tree=narrowed(call, taken.base, taken.tree, paths, lines))
    if taken.base == taken.tree:
        raise KhtuiError(joined("\n", [otherwise, *taken.notes]))
    return taken


def narrowed(call: Call, base: str, tree: str, paths: Sequence[str], lines: Sequence[str]) -> str:
    """`base` with only these files and these lines of the change."""
    git, spans = call.part(Git), defaultdict[str, list[Span]](list)
    for path, chosen in map(read_spans, lines):
        spans[_inside(call, [path])[0]] += chosen
    return part_of(git, base, _narrowed(git, base, tree, [*_inside(call, paths), *spans]), spans)


def require_as_seen(call: Call, seen: str, lines: Sequence[str]) -> None:
    """Refuse line numbers that were read from another state of the files."""
    git, paths = call.part(Git), _inside(call, [read_spans(spec)[0] for spec in lines])
    if not (seen and paths):
        return
    now = _from_work_tree(call, paths, "").tree
    if moved := set(git.changed_paths(git.resolve(seen), now)).intersection(paths):
        raise KhtuiError("{0} changed after you chose its lines. Choose again.", some(moved))


def _from_work_tree(call: Call, paths: Sequence[str], message_file: str) -> Taken:
    """Take as `git commit PATH…` does; else what is staged, if any; else as `git commit -a`.

    The first and the last take new files too, but for `message_file`.
    """
    git = call.part(Git)
    require_at_rest(git)
    head, named = git.resolve("HEAD"), _inside(call, paths)
    with copied_index(git, call.environ) as env:
        staged = tree_of(git, env)
        if staged != head and not named:
            return Taken(head, staged, [phrase("Only what is staged is taken.")])
        new, left_out = _new_files(call, named)
        new = [path for path in new if git.root / path != Path(message_file)]
        if named:
            _add_named(git, env, named, known=[*new, *left_out])
        else:
            git.run("add", "--update", env=env)
        left_out |= _add_new(git, env, new, named=bool(named))
        return Taken(head, _narrowed(git, head, tree_of(git, env), named), _notes(left_out))


def _from_entry(call: Call, entry: Entry, paths: Sequence[str]) -> Taken:
    git = call.part(Git)
    if entry.kind not in ("attempt", "queued"):
        raise KhtuiError("Entry {0} is no attempt, so it has no patch to queue.", entry.id)
    tree = _narrowed(git, entry.base, entry.tree, _inside(call, paths))
    changed = set(git.changed_paths(entry.base, tree))
    new = sorted(changed - call.part(Worktree).tracked(changed))
    # An entry that 0.2.0 recorded may hold an untracked key file.
    left_out = _ignored(git, new) | dict.fromkeys(filter(is_key_file, new), HOLDS_A_KEY)
    marked = [] if paths else [path for path in marked_files(git) if path in changed]
    left_out |= dict.fromkeys(marked, phrase("it is marked skip-worktree or assume-unchanged"))
    tree = git.edit_tree(tree, {path: git.blob_at(entry.base, path) for path in left_out})
    return Taken(entry.base, tree, _notes(left_out))


def require_resolved(git: Git, base: str, tree: str) -> None:
    for path, number in new_markers(git, base, tree):
        raise KhtuiError(
            "{0}:{1} is a conflict marker. Resolve the conflict; if the line is meant, "
            "commit it with git.",
            path,
            number,
        )


def _inside(call: Call, paths: Sequence[str]) -> list[str]:
    """The paths from the top of the tree. As for git, a link's name means the link."""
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
    found = {p: why for p, why in call.part(Worktree).new_files().items() if _is_under(p, named)}
    left_out = {path: why for path, why in found.items() if why}
    if named:  # naming lifts every other objection
        firm = HOLDS_A_KEY, IS_A_CLONE, IS_A_TRIAL
        left_out = {path: why for path, why in left_out.items() if why in firm}
    new = [path for path in found if path not in left_out]
    ignored = _ignored(call.part(Git), new)
    return [path for path in new if path not in ignored], left_out | ignored


def _ignored(git: Git, paths: Sequence[str]) -> dict[str, str]:
    """The new files that git ignores, which a snapshot may hold. Debian's `/*` does not count."""
    if not paths:
        return {}
    listing = join_paths(f"./{path}" for path in paths)
    env = {"GIT_LITERAL_PATHSPECS": "0"}  # check-ignore refuses that setting
    found = git.attempt("check-ignore", "--no-index", "-vz", "--stdin", stdin=listing, env=env)
    fields = split_paths(found.stdout)
    return {
        path.removeprefix("./"): phrase("git ignores it")
        for source, rule, path in zip(fields[::4], fields[2::4], fields[3::4], strict=True)
        if rule[0] != "!" and not (source == ".gitignore" and _BLANKET_RULE.fullmatch(rule))
    }


def _add_named(git: Git, env: Mapping[str, str], named: list[str], known: list[str]) -> None:
    """Stage named files as `git commit PATH` does, which overlooks only skip-worktree ones."""
    rows = git.fields("ls-files", "-zt", "--", *named, env=env)
    known = [*known, *(row[2:] for row in rows)]
    known += git.fields("ls-tree", "-z", "--name-only", "HEAD", "--", *named)
    for name in named:
        if any(_is_under(path, [name]) for path in known):
            continue
        if not os.path.lexists(git.root / name):
            raise KhtuiError("There is no file or folder {0} in the tree.", name)
        raise KhtuiError(
            "git sees no file in {0}. To take an ignored one, stage it with `git add -f`.", name
        )
    listing = join_paths(row[2:] for row in rows if row[0] != "S")
    for option in ("--no-assume-unchanged", "--remove"):
        git.run("update-index", option, "-z", "--stdin", stdin=listing, env=env)


def _add_new(git: Git, env: Mapping[str, str], paths: list[str], *, named: bool) -> dict[str, str]:
    """Stage new files. Returns those that are left out, with the reason."""
    outside = set() if named else _outside_sparse_checkout(git, env, paths)
    add = ("update-index", "--add", "--replace", "--remove", "-z", "--stdin")
    git.run(*add, stdin=join_paths(path for path in paths if path not in outside), env=env)
    return dict.fromkeys(sorted(outside), phrase("it is outside the sparse checkout"))


def _outside_sparse_checkout(git: Git, env: Mapping[str, str], paths: list[str]) -> set[str]:
    if not paths or git.answer("config", "--type=bool", "core.sparseCheckout", env=env) != "true":
        return set()
    options = ("--force", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
    git.attempt("add", *options, stdin=join_paths(paths), env=env)  # takes those inside, and fails
    return set(paths).difference(git.fields("ls-files", "-z", env=env))


def _notes(left_out: Mapping[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for path, why in left_out.items():
        by_reason.setdefault(why, []).append(path)
    return [phrase("Left out, as {0}: {1}", why, some(each, 20)) for why, each in by_reason.items()]
