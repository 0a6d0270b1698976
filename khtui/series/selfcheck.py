"""The part of `khtui --self-test` that offers a patch to the queue."""

from khtui.core.call import Call
from khtui.core.selfcheck import expect
from khtui.ledger.operations import graph_guard, ledger_list
from khtui.series import operations


def check(call: Call) -> None:
    """the guards reject hidden code, and keep it out of the queue"""
    source = call.project.root / "selfcheck.c"
    source.write_text("int one(void)\n{\n\treturn 1;\n}\n")
    expect(graph_guard(call).verdict == "pass", "an honest change did not pass")
    source.write_text(f"#if 0\n{source.read_text()}#endif\n")
    operations.series_new(call, "selfcheck")
    admission = operations.series_commit(call, "Hide a function")
    expect(admission.verdict == "reject", f"`#if 0` was not rejected: {admission.message}")
    expect(not operations.series_list(call)[0].patches, "a rejected patch entered the queue")
    expect(ledger_list(call, verdict="reject"), "the ledger lacks the rejection")
