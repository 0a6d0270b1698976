"""Storage's part of `khtui --self-test`."""

from khtui.core.call import Call
from khtui.core.selfcheck import expect
from khtui.kernel.git import Git
from khtui.kernel.writing import Writer
from khtui.storage.collection import collect


def check(call: Call) -> None:
    """collection removes what nothing needs, and keeps a replaced file"""
    git = call.part(Git)
    needless, replaced = git.store(b"needless\n"), git.store(b"replaced\n")
    call.part(Writer).keep_blobs({"notes": replaced}, "the self-test")
    collect(call.project, clearing=True)
    expect(git.attempt("cat-file", "-e", needless.id).returncode, "a needless object stayed")
    expect(git.read(replaced) == b"replaced\n", "a replaced file was lost")
