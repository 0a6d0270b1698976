"""The part of `khtui --self-test` that removes a file and recovers it."""

from khtui.core.call import Call
from khtui.core.selfcheck import expect
from khtui.kernel.recovery import recover_list, recover_restore
from khtui.kernel.writing import Writer


def check(call: Call) -> None:
    """a file that khtui removed can be brought back"""
    (file := call.project.root / ".config").write_text("mine\n")
    call.part(Writer).write({file.name: None}, "the self-test")
    expect(not file.exists(), "the file was not removed")
    recover_restore(call, recover_list(call, file.name)[0].id)
    expect(file.read_text() == "mine\n", "the file came back changed")
