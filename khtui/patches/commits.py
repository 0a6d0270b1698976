"""Making and moving commits with git's plumbing, so that no checkout is disturbed."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.text import decode
from khtui.kernel.git import Blob, Git, GitError, index_info, split_paths, staged_blobs

_SCAFFOLD = {
    f"GIT_{who}_{what}": "khtui" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    subject: str


class DoesNotApply(KhtuiError):
    pass


def commits_between(git: Git, base: str, tip: str) -> list[Commit]:
    """Oldest first."""
    options = ("--reverse", "--first-parent", "--format=%H%x00%T%x00%P%x00%s")
    rows = decode(git.run("rev-list", *options, tip, f"^{base}")).split("\n")[1::2]
    fields = (row.split("\0") for row in rows)
    return [Commit(name, tree, parents.split(), title) for name, tree, parents, title in fields]


def applied(git: Git, onto: str, base: str, tree: str) -> str:
    """`onto` with the patch from `base` to `tree`, in an index that holds only its files."""
    paths = [change.path for change in git.changes(base, tree)]
    patch = git.diff(base, tree)
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        listing = index_info({path: git.blob_at(onto, path) for path in paths}, len(onto))
        git.run("update-index", "-z", "--index-info", stdin=listing, env=env)
        apply = ("apply", "--cached", "--whitespace=nowarn", "--no-ignore-whitespace")
        if (checked := git.attempt(*apply, "--check", stdin=patch, env=env)).returncode:
            raise DoesNotApply(decode(checked.stderr).strip())
        git.run(*apply, stdin=patch, env=env)
        edits: dict[str, Blob | None] = dict.fromkeys(paths)
        edits |= staged_blobs(git.run("ls-files", "-z", "--stage", env=env))
    return git.edit_tree(onto, edits)


def merged(git: Git, ancestor: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """git's three-way merge of trees, and the files that conflict in it."""

    def scaffold(tree: str, *parent: str) -> str:
        return decode(git.run("commit-tree", tree, *parent, "-m", ".", env=_SCAFFOLD)).strip()

    root = scaffold(ancestor)
    sides = [scaffold(tree, "-p", root) for tree in (ours, theirs)]
    done = git.attempt("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides)
    if done.returncode not in (0, 1) or not done.stdout:
        raise GitError(f"git merge-tree failed (it needs git 2.38): {decode(done.stderr).strip()}")
    tree, *conflicts = split_paths(done.stdout)
    return tree, conflicts or ["(a folder)"] * done.returncode


def new_commit(
    call: Call, tree: str, parent: str, message: bytes, author: Mapping[str, str] | None = None
) -> str:
    """A commit by the caller's git identity, copied with its objects into the user's store."""
    git, env = call.part(Git), git_environ(call.environ) | dict(author or {})
    commit = decode(git.run("commit-tree", tree, "-p", parent, stdin=message, env=env)).strip()
    pack = git.run(
        "pack-objects", "-q", "--revs", "--stdout", stdin=f"{commit}\n^{parent}\n".encode()
    )
    git.run("-c", "core.fsync=loose-object", "unpack-objects", "-q", stdin=pack, private=False)
    return commit


def recommit(
    call: Call, original: str, tree: str, parent: str, reworded: bytes | None = None
) -> str:
    """The same author, date and, unless reworded, message on another tree."""
    shown = call.part(Git).run(
        "rev-list", "-1", "--date=raw", "--format=%an%x00%ae%x00%ad%x00%B", original
    )
    name, email, date, message = shown.partition(b"\n")[2].split(b"\0", 3)
    author = {"NAME": name, "EMAIL": email, "DATE": date}
    env = {f"GIT_AUTHOR_{key}": os.fsdecode(value) for key, value in author.items()}
    return new_commit(call, tree, parent, reworded or message.removesuffix(b"\n"), env)


def move_branch(call: Call, name: str, old: str, new: str, why: str, *, files_too: bool) -> None:
    """Move a branch from `old` only. Where it is checked out, the index follows it."""
    git = call.part(Git)
    folder = checked_out_in(git, name)
    if folder and folder != git.root:
        raise KhtuiError(f"The branch {name} is checked out in {folder}. Run this there.")
    if git.resolve(f"refs/heads/{name}", "commit") != old:
        raise KhtuiError(f"The branch {name} moved meanwhile. Run this again.")
    if folder and files_too:
        git.attempt("update-index", "-q", "--refresh", private=False)
        git.run("read-tree", "-m", "-u", old, new, private=False)
    elif folder:
        edits = {change.path: change.after for change in git.changes(old, new)}
        git.run(
            "update-index", "-z", "--index-info", stdin=index_info(edits, len(new)), private=False
        )
    update = ("update-ref", "-m", f"khtui: {why}", f"refs/heads/{name}", new, old)
    git.run(*update, env=git_environ(call.environ), private=False)


def checked_out_in(git: Git, branch: str) -> Path | None:
    for block in os.fsdecode(git.run("worktree", "list", "--porcelain")).split("\n\n"):
        lines = block.split("\n")
        if f"branch refs/heads/{branch}" in lines:
            return Path(lines[0].removeprefix("worktree ")).resolve()
    return None


def fork_point(git: Git, upstream: str, tip: str) -> str:
    """Empty if `upstream` is gone, or unrelated."""
    return decode(git.attempt("merge-base", "--end-of-options", upstream, tip).stdout).strip()


def is_ancestor(git: Git, old: str, new: str) -> bool:
    return not git.attempt("merge-base", "--is-ancestor", old, new).returncode
