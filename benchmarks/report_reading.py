"""How well and how fast reports are read: python -m benchmarks.report_reading FOLDER [-v]

Each file is a log or a mail. One that starts with `TITLE: ... in FUNCTION`, as syzkaller's test
logs do, says which function is to blame. Those that it calls corrupted are only read.
"""

import re
import sys
import time
from collections import Counter
from pathlib import Path

from khtui.core.errors import KhtuiError
from khtui.reports.model import BugReport
from khtui.reports.reading import read_report

LABELS = re.compile(rb"(?:[A-Z]+: .*\n)+\r?\n")
SYSCALL = re.compile(r"^_*(?:x64_|ia32_|arm64_|se_|do_)?(?:compat_)?(?:k?sys|SyS|SYSC)_")


def read(data: bytes) -> BugReport | None:
    try:
        return read_report(data)
    except KhtuiError:
        return None


def results(data: bytes) -> dict[str, bool]:
    header = LABELS.match(data)
    labels = header[0].decode(errors="replace") if header else ""
    report = read(data[header.end() if header else 0 :].partition(b"\nREPORT:\n")[0])
    if "CORRUPTED: Y" in labels:
        return {}
    if not labels:
        named = bool(report and any(frame.path or frame.function for frame in report.frames))
        return {"unlabelled: read": bool(report), "unlabelled: names a file or function": named}
    found = {"labelled: splat found": bool(report)}
    if blamed := re.match(r"TITLE: .* in ([\w.]+)$", labels, re.M):
        frames = [each for each in report.frames if not each.machinery] if report else []
        names = list(dict.fromkeys(SYSCALL.sub("", f.function) for f in frames if f.function))
        wanted = SYSCALL.sub("", blamed[1])
        found["blamed function is first"] = wanted in names[:1]
        found["blamed function is in the first three"] = wanted in names[:3]
        found["blamed function is among the suspects"] = wanted in names
    return found


def main(folder: Path, verbose: bool) -> None:
    files = sorted(folder.iterdir())
    tried: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for file in files:
        for name, is_right in results(file.read_bytes()).items():
            tried[name] += 1
            right[name] += is_right
            if verbose and not is_right:
                print(f"{file.name}: not so: {name}")
    print(f"{len(files)} files read without a crash")
    for name in sorted(tried):
        print(f"{name}: {right[name]} of {tried[name]}")
    sample = b"".join(file.read_bytes() for file in files)[: 10**6]
    for times in (1, 10):
        started = time.process_time()
        read(b"log\n" + sample * times)
        print(
            f"{len(sample) * times / 1e6:.1f} MB as one log: {time.process_time() - started:.2f} s"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), "-v" in sys.argv)
