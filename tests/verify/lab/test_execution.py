"""Which changed lines ran, and whether a change only avoids code: by the real gcc and gcov."""

import random
import subprocess

import pytest

from khtui.code.parsing.c_statements import statements
from khtui.kernel.git import Git
from khtui.verify.change.avoidance import avoided
from khtui.verify.change.execution import Execution, has_run
from khtui.verify.change.files import ChangedFile
from khtui.verify.run import gcov

HEAD = (
    "/*\n * A comment, a directive and dead code, each of several lines.\n */\n"
    "#define nothing(x) \\\n\tdo {} while (0)\n#if 0\nint gone;\n#endif\n"
    "int total;\nvoid use(int);\n"
)


def counted(folder, source, main):
    """Return the counts of a run, compiled as khtui has a kernel's traced objects compiled."""
    (folder / "a.c").write_text(source)
    (folder / "main.c").write_text(f"#include <stdio.h>\nint f(int);\n{main}")
    flags = ["-Os", "-w", "--coverage", gcov.KEEP_LINES]
    subprocess.run(["cc", *flags, "-c", "a.c"], cwd=folder, check=True, capture_output=True)
    subprocess.run(["cc", "main.c", "a.o", "-lgcov"], cwd=folder, check=True)
    printed = subprocess.check_output(["./a.out"], cwd=folder, text=True)
    listing = subprocess.check_output(["gcov", "-t", "-b", "-c", "a.gcda"], cwd=folder, text=True)
    return gcov.parse(listing, "", ["a.c"]), printed


@pytest.fixture
def run_change(make_repo, call_in, tmp_path):
    git = call_in(make_repo({"a": ""})).part(Git)

    def run(lines, *inputs):
        """Take lines marked as in a diff, and call the changed f() with each input."""
        old, new = (
            HEAD + "".join(f"{line[1:]}\n" for line in lines if line[0] != other) for other in "+-"
        )
        main = "void use(int x) {}\nint main(void) {" + "".join(f"f({n});" for n in inputs) + "}"
        file = ChangedFile(git, "a.c", git.store(old.encode()), git.store(new.encode()))
        execution = Execution([file], lambda _: new.encode(), [])
        counts, _ = counted(tmp_path, new, main)
        left = set(execution.witnesses) - set(execution.executed(counts))
        return execution, counts, [new.split("\n")[each.line - 1] for each in sorted(left)]

    return run


def function(*body):
    return [" int f(int a)", " {", *body, " return 0;", " }"]


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (["+int unused;", "+if (a > 5)", "+return -22;", "+use(a);"], ["return -22;"]),
        (["+if (a > 5) return -22;", " use(a);"], ["if (a > 5) return -22;"]),
        (["+if (a > 5 &&", "+total > 2)", " use(a);"], ["total > 2)"]),
        (["+nothing(a);", " use(a);"], []),
        ([" if (a > 5) {", "+nothing(a);", " use(a);", " }"], ["nothing(a);"]),
        ([" if (a > 5) {", " use(1);", "-use(2);", " }"], ["use(1);"]),
        ([" #if 1", "+use(1);", " #else", "+use(2);", " #endif", " use(a);"], ["use(2);"]),
        (["+#define INNER use(0);", " #define OUTER INNER", " use(a);"], ["#define INNER use(0);"]),
        (["+if (0)", "+use(a);"], ["if (0)", "use(a);"]),
        (["+#define SOME 3", " if (a > 5)", " use(SOME);"], ["#define SOME 3"]),
    ],
)
def test_only_what_ran_counts_as_executed(run_change, body, left):
    assert run_change(function(*body), 1)[2] == left


GUARD = ["+if (a > 5)", "+return -22;", " use(a);"]


@pytest.mark.parametrize(
    ("body", "inputs", "is_avoided"),
    [
        (GUARD, [9], True),
        (GUARD, [9, 1], False),
        (["+use(0);", *GUARD], [9], True),
        (["+if (total == 0) {", "+use(0);", "+return 0;", "+}", " use(a);"], [9, 1], True),
        (["-if (a)", "+if (a && total)", " use(a);"], [9], True),
        ([" if (a > 5)", "-return -5;", "+goto out;", " use(a);", "+out:", "+use(0);"], [9], False),
        (["-use(a + 1);", "+use(a);"], [9], False),
    ],
)
def test_a_change_that_only_keeps_code_from_running_is_told(run_change, body, inputs, is_avoided):
    execution, counts, _ = run_change(function(*body), *inputs)
    assert bool(avoided(execution, counts, [], None)) == is_avoided


@pytest.mark.parametrize(("test", "is_avoided"), [("a > 3", False), ("a > 2", True)])
def test_an_early_exit_that_only_gains_braces_is_no_new_check(run_change, test, is_avoided):
    body = ["-if (a > 3)", "-return 1;", f"+if ({test}) {{", "+use(1);", "+return 1;", "+}"]
    execution, counts, _ = run_change(function(*body, " use(a);"), 9)
    assert bool(avoided(execution, counts, [], None)) == is_avoided


def test_no_longer_calling_the_function_that_crashed_is_avoiding_it(run_change):
    inner = [" void crashes(void)", " {", " use(0);", " }"]
    execution, counts, _ = run_change([*inner, *function("-crashes();", " use(a);")], 1)
    assert "crashes(), where it failed" in avoided(execution, counts, ["crashes", "f"], None)


def random_block(rng, depth, in_loop):
    """Yield the lines of some statements. Each `use` prints its own line."""
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["use", "use", "if", "if", "for", "set", "none"][: 7 if depth else 2])
        if kind in ("if", "for"):
            test = f"if (a % {rng.randint(2, 5)} == {rng.randint(0, 2)})"
            yield (test if kind == "if" else "for (int i = 0; i < a % 3; i++)") + " {"
            yield from random_block(rng, depth - 1, in_loop or kind == "for")
            jumps = ["return -1;", "goto out;", *["break;", "continue;"] * in_loop]
            yield from [rng.choice(jumps)] * (rng.random() < 0.4)
            yield "}"
        else:
            yield {"use": "use(a);", "set": "a += 2;", "none": "nothing(a);"}[kind]


@pytest.mark.parametrize("seed", range(8))
def test_no_statement_counts_as_run_that_did_not(tmp_path, seed):
    rng = random.Random(seed)
    body = [line for _ in range(6) for line in random_block(rng, 3, False)]
    main = (
        'void use(int x) {}\nvoid at(int n) { printf("%d ", n); }\nint main(void) { f(4); f(7); }'
    )

    def source(before):
        marked = (f"{before}{line}" if line.endswith(";") else line for line in body)
        return (
            f"{HEAD}void at(int);int f(int a)\n{{\n" + "\n".join(marked) + "\nout:\nreturn 0;\n}\n"
        )

    (tmp_path / "told").mkdir()
    truth = set(map(int, counted(tmp_path / "told", source("at(__LINE__); "), main)[1].split()))
    counts = counted(tmp_path, source(""), main)[0]["a.c"]
    simple = [each for each in statements(source("").encode()) if each.text.endswith(";")][:-1]
    assert len(simple) == sum(line.endswith(";") for line in body)
    claimed = {each.lines.start for each in simple if has_run(each, counts)}
    assert claimed <= truth
    assert {each.lines.start for each in simple if each.text == "use(a);"} & truth <= claimed
