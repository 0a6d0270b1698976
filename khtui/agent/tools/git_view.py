"""What the shell has in place of git's folder: a new one, made only of what git needs to read."""

import hashlib
import os
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from khtui.context.key_history import KeyHistory
from khtui.context.survey import Repository
from khtui.core.call import Call
from khtui.core.location import Location
from khtui.kernel.git import Git
from khtui.privacy.marks import SECRET

_NAME = r"[\w./+-]+"
_SETTINGS = re.compile(
    r"core\.(?:filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|trustctime|checkstat"
    r"|sparsecheckout(?:cone)?|abbrev|whitespace)|extensions\.objectformat|index\.sparse"
    rf"|diff\.(?:renames|algorithm|ignoresubmodules)|submodule\.{_NAME}\.(?:active|ignore)"
    rf"|branch\.{_NAME}\.(?:remote|merge)|remote\.{_NAME}\.(?:fetch|url)"
)
_OWN_FILES = (
    *("ORIG_HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"),
    "info/sparse-checkout",
)
_SHARED_FILES = ("shallow", "info/exclude", "info/attributes", "info/grafts")
_LOGIN_OR_QUERY = re.compile(rb"(?<=://)(?:[^\s/]*@)?([^\s?]*)(?:\?\S*)?")
_UNUSED_SECONDS = 900
_ALWAYS_KEPT = 4


def git_view(call: Call, repository: Repository, inner: Sequence[Path]) -> dict[Path, Path]:
    """The stand-ins for its git folder, with room for the `inner` folders that are mounted in it.

    Each version of a key file is replaced, as `git replace` does, and the index says that the
    file is unchanged. So git neither shows a key nor complains that it cannot open one.
    """
    git, location = call.part(Git), repository.location
    if (keys := call.part(KeyHistory).blobs(repository)) is None:
        return {}
    git_dir, stores = location.git_dir, _object_stores(git, location)
    places = [git_dir / "borrowed" / str(number) for number in range(len(stores))]
    withheld, loose = _loose_object(repository)
    replaced = {f"refs/replace/{b}": withheld for b in keys}
    files = {
        "config": _config(repository),
        "objects/info/alternates": b"".join(os.fsencode(place) + b"\n" for place in places),
        f"objects/{withheld[:2]}/{withheld[2:]}": loose,
        "empty": b"",
        **_refs(git, location, replaced),
        **dict(_copies(git_dir, _OWN_FILES)),
        **dict(_copies(location.common_dir, _SHARED_FILES)),
    }
    below = [each for each in (*places, *inner) if git_dir in each.parents]
    folders = ["refs", *(str(each.relative_to(git_dir)) for each in below)]
    view = _made(call, repository, files, folders)
    stand_ins = {git_dir: view, **dict(zip(places, stores, strict=True))}
    for place, store in zip(places, stores, strict=True):
        if (store / "info/alternates").exists():  # its paths lead nowhere in the sandbox
            stand_ins[place / "info/alternates"] = view / "empty"
    return stand_ins


def _config(repository: Repository) -> bytes:
    lines = [b"[core]\n\trepositoryformatversion = 1\n"]
    for name, value in filter(lambda each: _SETTINGS.fullmatch(each[0]), repository.settings):
        section, _, rest = name.partition(".")
        subsection, _, key = rest.rpartition(".")
        title = f'{section} "{subsection}"' if subsection else section
        quoted = re.sub(r'(["\\])', r"\\\1", value).replace("\n", "\\n")
        setting = _without_logins(os.fsencode(quoted))
        assignment = b' = "' + setting + b'"' if value else b""
        lines.append(os.fsencode(f"[{title}]\n\t{key}") + assignment + b"\n")
    return b"".join(lines)


def _refs(git: Git, location: Location, further: Mapping[str, str]) -> dict[str, bytes]:
    """HEAD, the refs and their logs as files. git is asked, as it may keep them otherwise."""

    def ask(*arguments: str) -> bytes:
        return git.attempt(*arguments, cwd=location.root, private=False).stdout

    refs = {name: at for at, name in map(bytes.split, ask("show-ref").splitlines())}
    refs |= {name.encode(): at.encode() for name, at in further.items()}
    branch = ask("symbolic-ref", "-q", "HEAD")
    logs = [
        *_copies(location.git_dir, ["logs/HEAD"]),
        *_copies(location.common_dir, ["logs/refs/stash", f"logs/{os.fsdecode(branch).strip()}"]),
    ]
    return {
        "HEAD": b"ref: " + branch if branch else ask("rev-parse", "HEAD"),
        "packed-refs": b"".join(b"%s %s\n" % (refs[name], name) for name in sorted(refs)),
        **{name: _without_logins(log) for name, log in logs},  # a pull logs its address as typed
    }


def _without_logins(text: bytes) -> bytes:
    return _LOGIN_OR_QUERY.sub(rb"\1", text)


def _copies(folder: Path, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    for name in names:
        with suppress(OSError):
            yield name, (folder / name).read_bytes()


def _loose_object(repository: Repository) -> tuple[str, bytes]:
    """The id and the stored form of what is shown for a key file."""
    content = f"{SECRET}\n".encode()
    blob = b"blob %d\0%s" % (len(content), content)
    algorithm = dict(repository.settings).get("extensions.objectformat", "sha1")
    return hashlib.new(algorithm, blob).hexdigest(), zlib.compress(blob)


def _object_stores(git: Git, location: Location) -> list[Path]:
    own = location.common_dir / "objects"
    if not (own / "info/alternates").exists():
        return [own]
    counts = os.fsdecode(git.run("count-objects", "-v", cwd=location.root, private=False))
    return [own, *map(Path, re.findall(r"(?m)^alternate: (/.*)", counts))]


def _made(
    call: Call, repository: Repository, files: Mapping[str, bytes], folders: Sequence[str]
) -> Path:
    """The folder with this content, which names it, so it never changes under a running command."""
    content = (repository.location, repository.tracked.stamp, files, folders)
    home = call.project.cache_dir / "git-views"
    view = home / hashlib.sha256(ascii(content).encode()).hexdigest()[:20]
    with suppress(FileNotFoundError):
        os.utime(view)
        return view
    home.mkdir(parents=True, exist_ok=True)
    _remove_unused(home)
    with tempfile.TemporaryDirectory(dir=home, ignore_cleanup_errors=True) as made:
        draft = Path(made)
        for name in folders:
            (draft / name).mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        _copy_index(call.part(Git), repository, draft / "index")
        with suppress(OSError):  # another command has just made the same
            draft.rename(view)
    return view


def _copy_index(git: Git, repository: Repository, copy: Path) -> None:
    location = repository.location
    if not repository.tracked.stamp:
        return
    shutil.copy2(location.git_dir / "index", copy)  # git tells recent edits by the index's time
    update = ("-c", f"core.hooksPath={os.devnull}", "update-index", "--no-split-index")
    for paths in (repository.tracked.key_files, []):  # git cannot mark a file that is in conflict
        done = git.attempt(
            *update,
            *("--assume-unchanged", "-z", "--stdin"),
            stdin=b"".join(os.fsencode(path) + b"\0" for path in paths),
            env={"GIT_INDEX_FILE": str(copy)},
            cwd=location.root,
            private=False,
        )
        if not done.returncode:
            return


def _remove_unused(home: Path) -> None:
    with suppress(FileNotFoundError):  # another command is at it too
        for view in sorted(home.iterdir(), key=os.path.getmtime)[:-_ALWAYS_KEPT]:
            if time.time() - view.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(view, ignore_errors=True)
