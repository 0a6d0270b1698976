"""Running the tree's scripts that ask git for its files, in a checkout that git does not know."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from khtui.kernel.git import join_paths
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Trouble, last_words

# These scripts ask only two things, and here both are answered for the listed files alone.
_GIT = """#!/bin/sh
case $1 in
grep) exec xargs -0 grep -HI -e "$2" -- <.git/files ;;
ls-files) exec tr '\\0' '\\n' <.git/files ;;
esac
exit 1
"""


def run_as_in_git(
    bench: Bench,
    tree: str,
    command: Sequence[str | Path],
    files: Sequence[str],
    stand_ins: Mapping[str, str] = {},
) -> str:
    """Return what the command prints at the top of the tree, where these files stand in."""
    with (
        bench.checkout.showing(tree) as source,
        tempfile.TemporaryDirectory(dir=source.parent) as name,
    ):
        (own := Path(name, ".git")).mkdir()
        (own / "files").write_bytes(join_paths(files))
        (own / "git").write_text(_GIT)
        (own / "git").chmod(0o755)
        for path, text in stand_ins.items():
            Path(name, path).write_text(text)
        for entry in source.iterdir():
            if entry.name not in stand_ins:
                Path(name, entry.name).symlink_to(entry)
        with_it = ["sh", "-c", 'PATH="$PWD/.git:$PATH" exec "$@"', "sh", *command]
        done = bench.run(with_it, Path(name), [source, bench.scripts])
    bench.call.log(done.output)
    if done.status:
        raise Trouble("{0} failed: {1}", Path(command[1]).name, last_words(done.output))
    return done.output
