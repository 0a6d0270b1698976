"""Who a patch should go to, by the tree's own get_maintainer.pl."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.sandbox import Sandbox
from khtui.kernel.git import Git
from khtui.series.correspondence import Recipient, Recipients
from khtui.verify.host.base_scripts import checker_folder
from khtui.verify.host.programs import last_words, require, require_sound

_ROW = re.compile(r"^(.*?[^\s<]+@[^\s>]+>?) \((.*)\)$", re.M)
_SECONDS = 300


def recipients(call: Call, base: str, tree: str, paths: Sequence[str]) -> Recipients:
    """The recipients for these paths, or else for the change. Git history is not consulted."""
    require(call, "perl")
    root, folder = call.project.root, checker_folder(call, base)
    script = folder / "scripts" / "get_maintainer.pl"
    if not script.exists():
        raise KhtuiError("This tree has no scripts/get_maintainer.pl.")
    if absent := [path for path in paths if not (root / path).exists()]:
        raise KhtuiError("There is no file or folder {0} in the tree.", absent[0])
    diff = b"" if paths else call.part(Git).diff(base, tree)
    if not (paths or diff):
        raise KhtuiError("Nothing has changed. Name some paths, or an earlier base.")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        patch = Path(scratch, "change.diff")
        patch.write_bytes(diff)
        subject = ["-f", "--", *paths] if paths else [str(patch)]
        done = call.run(
            ["perl", script, "--nogit", "--nogit-fallback", "--roles", *subject],
            cwd=root,
            sandbox=Sandbox([root, folder, patch], hidden=[call.project.location.common_dir]),
            timeout=_SECONDS,
        )
    require_sound("get_maintainer.pl", done)
    if done.status:
        raise KhtuiError("get_maintainer.pl failed: {0}", last_words(done.output))
    return Recipients([Recipient(*row) for row in _ROW.findall(done.output)])
