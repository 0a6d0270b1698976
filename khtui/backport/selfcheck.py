"""The part of `khtui --self-test` that places a backport's hunk."""

from khtui.backport.carrying import carry
from khtui.backport.model import Original
from khtui.core.call import Call
from khtui.core.selfcheck import expect
from khtui.core.text import decode
from khtui.kernel.git import Git

_BODY = "(int n)\n{\n\tone();\n\ttwo();\n\tthree();\n\treturn n;\n}\n"


def check(call: Call) -> None:
    """a backport never lands in a function that only looks like its own"""
    git = call.part(Git)

    def holding(text: str) -> str:
        return git.edit_tree(git.resolve("HEAD"), {"old.c": git.store(text.encode())})

    own, twin = f"int own{_BODY}", f"int twin{_BODY}"
    mended = own.replace("return n", "return -n")
    fix = Original(
        message="", diff=decode(git.diff(holding(own), holding(mended))), author=("", "", "")
    )
    expect(
        carry(call, fix, holding(twin + own)).tree == holding(twin + mended), "it missed its place"
    )
    expect(carry(call, fix, holding(twin)).misfits, "it went into the twin")
