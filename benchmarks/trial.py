"""Time a trial beside the tree's kunit.py, with the same sanitizers, edits and suite.

    python -m benchmarks.trial TREE [--rounds N]

TREE must be clean. Each round edits drivers/misc/dummy-irq.c, which is put back at the end.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.boot import seconds
from khtui.verify.lab.kernel import SANITIZERS

EDITED = "drivers/misc/dummy-irq.c"
SUITE = """
#include <kunit/test.h>
static void seven_is_ours(struct kunit *test) { KUNIT_EXPECT_TRUE(test, dummy_interrupt(7, NULL)); }
static struct kunit_case cases[] = { KUNIT_CASE(seven_is_ours), {} };
static struct kunit_suite suite = { .name = "dummy", .test_cases = cases };
kunit_test_suite(suite);
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--build-dir", type=Path, help="keep kunit.py's objects here")
    options = parser.parse_args()
    file = options.tree / EDITED
    original, taken = file.read_text(), {"khtui": [], "kunit.py": []}
    with tempfile.TemporaryDirectory() as scratch:
        names = ("KUNIT", "DUMMY_IRQ", "DEBUG_KERNEL", *SANITIZERS)
        Path(scratch, ".kunitconfig").write_text("".join(f"CONFIG_{name}=y\n" for name in names))
        Path(scratch, "trial.c").write_text(f"// in: {EDITED}{SUITE}")
        commands = {
            "khtui": [
                *(sys.executable, "-m", "khtui", "verify", "--levels", "L4"),
                f"--trial={scratch}/trial.c",
            ],
            "kunit.py": [
                *(sys.executable, "-B", "tools/testing/kunit/kunit.py", "run", "--arch=x86_64"),
                *(f"--kunitconfig={scratch}", f"--build_dir={options.build_dir or scratch}/o"),
            ],
        }
        try:
            for _ in range(options.rounds + 1):
                answer = f"return irq == 7 || irq == {time.time_ns() % 10**9};"
                edited = original.replace("return IRQ_NONE;", answer)
                for name, command in commands.items():
                    file.write_text(edited + SUITE * (name == "kunit.py"))
                    taken[name].append(seconds(command, options.tree))
                    print(f"{name}: {taken[name][-1]:.1f} s", flush=True)
        finally:
            file.write_text(original)
    ours, theirs = (statistics.median(times[1:]) for times in taken.values())
    print(f"after an edit: khtui {ours:.1f} s, kunit.py {theirs:.1f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
