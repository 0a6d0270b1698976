"""The logs, mail, diffs, history and ledgers that the interfaces are timed on."""

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from khtui.ledger.store import Ledger
from khtui.settings.guest import GuestSettings
from khtui.verify.report import DEFAULT_LEVELS, Check, Report

FRAMES = ("tcp_close", "inet_release", "sock_close", "task_work_run", "ksys_read", "vfs_read")
NEEDLE = "needle_of_the_first_commit"
TRIED = "drivers/hwmon/lm75.c"
TRIAL = f"""// in: {TRIED}
#include <kunit/test.h>

static void adds_up(struct kunit *test)
{{
	KUNIT_EXPECT_EQ(test, 1 + 1, 2);
}}

static struct kunit_case cases[] = {{ KUNIT_CASE(adds_up), {{}} }};
static struct kunit_suite suite = {{ .name = "sums", .test_cases = cases }};
kunit_test_suite(suite);
"""


def log(size: int) -> str:
    """About `size` bytes of syslog, which end in an oops."""
    messages = [f"usb 1-{n % 8}: new device number {n} using xhci_hcd" for n in range(size // 97)]
    messages += [
        "BUG: kernel NULL pointer dereference, address: 0000000000000008",
        "CPU: 1 UID: 0 PID: 812 Comm: cat Not tainted 7.3.0 #1",
        f"RIP: 0010:{FRAMES[0]}+0x4/0x10",
        *("Call Trace:", " <TASK>", *(f" {each}+0x4/0x10" for each in FRAMES[1:]), " </TASK>"),
    ]
    lines = enumerate(messages)
    return "".join(f"Mar  3 10:14:07 box kernel: [{n / 100:12.6f}] {text}\n" for n, text in lines)


def thread(patch: str, replies: int) -> str:
    """An mbox of that mail, and of replies that each quote it, comment and give a tag."""
    head, _, body = patch.partition("\n\n")
    parent, subject = (
        re.search(rf"(?mi)^{name}: (.*)", head)[1] for name in ("Message-ID", "Subject")
    )
    quoted = "".join(f"> {line}\n" for line in body.partition("\n-- \n")[0].splitlines())
    return patch + "".join(
        f"\nFrom mboxrd@z Thu Jan  1 00:00:00 1970\nFrom: Reader {n} <r{n}@example.org>\n"
        f"Subject: Re: {subject}\nDate: Mon, 3 Mar 2025 10:00:00 +0000\n"
        f"Message-ID: <reply{n}@example.org>\nIn-Reply-To: {parent}\nReferences: {parent}\n\n"
        f"{quoted}\nIs case {n} covered?\n\nReviewed-by: Reader {n} <r{n}@example.org>\n"
        for n in range(replies)
    )


def renaming(root: Path, sources: Iterable[str], lines: int) -> str:
    """A diff of about that many lines, which renames a variable, and at its end hides code."""
    rows: list[str] = []
    for path in sources:
        old = (root / path).read_text(errors="replace")
        sides = (text.splitlines(True) for text in (old, re.sub(r"\bret\b", "outcome", old)))
        part = [*difflib.unified_diff(*sides, f"a/{path}", f"b/{path}")]
        if len(rows) + len(part) <= lines:
            rows += part
    hidden = "+#if 0\n int hidden(void) { return 1; }\n+#endif\n"
    return "".join(rows) + f"--- a/lib/hidden.c\n+++ b/lib/hidden.c\n@@ -1 +1,3 @@\n{hidden}"


def commits(branch: str, parent: str, paths: Sequence[str], count: int) -> str:
    """Input for `git fast-import`. Each commit writes its number, and keeps the first's needle."""
    parts = [f"reset refs/heads/{branch}\nfrom {parent}\n"]
    for number in range(count):
        text = f"{number}\n{NEEDLE}\n"
        parts.append(
            f"commit refs/heads/{branch}\ncommitter a <a@example.org> {2 * 10**9 + number} +0000\n"
            f"data <<END\nstep {number}\nEND\n"
            + "".join(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path in paths)
        )
    return "".join(parts)


def fill_ledger(ledger: Ledger, count: int, tree: str) -> int:
    """Add attempts, five to a change. Return the number of the last, which has a trial."""
    checks = [Check(level, tool, "", "pass") for level in DEFAULT_LEVELS for tool in ("one", "two")]
    with ledger.step() as (_, append):
        for number in range(count, 0, -1):
            change = f"{count:020}{number // 5:020}" if number > 1 else tree
            verdict = "pass" if number % 3 else "incomplete"
            report = Report(
                verdict=verdict, base="", tree=change, levels=[*DEFAULT_LEVELS], checks=checks
            )
            last = append(
                *("attempt", f"fix_{count}_{number}", verdict),
                tree=change,
                files=[TRIED],
                marks=dict.fromkeys(DEFAULT_LEVELS, "pass"),
                diff="+\treturn outcome;\n" * 300,
                report=report,
                guest=GuestSettings(trial=TRIAL) if number == 1 else None,
            )
    return last.id
