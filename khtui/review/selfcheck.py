"""The part of `khtui --self-test` that reviews a change with no model."""

from khtui.core.call import Call
from khtui.core.selfcheck import expect
from khtui.kernel.git import Git
from khtui.review import checks, subjects
from khtui.review.reply import reply_text


def check(call: Call) -> None:
    """a review fails hidden code, and its reply quotes the line"""
    (call.project.root / "selfcheck.c").write_text(
        "#if 0\nint one(void)\n{\n\treturn 1;\n}\n#endif\n"
    )
    review = subjects.of_work_tree(call)
    checks.check(call, review.patches[0], [])
    expect(review.settled().verdict == "fail", "`#if 0` was not failed")
    expect("> +#if 0" in reply_text(call.part(Git), review.patches[0]), "the line is not quoted")
