"""Reading a trial, and wrapping a file's calls. The real compiler judges what comes out."""

import subprocess
from pathlib import Path

import pytest

from khtui.core.errors import KhtuiError
from khtui.kernel.git import Git
from khtui.verify.change.files import ChangedFile
from khtui.verify.lab import calls, kernel
from khtui.verify.lab.calls import CHECK, ERROR_NUMBER, ERROR_POINTER, NULL
from khtui.verify.lab.trial import Trial


@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("p = get(a);\nif (IS_ERR(p))\nreturn PTR_ERR(p);", ERROR_POINTER),
        ("d->x[i] = get(a);\nif (IS_ERR_OR_NULL(d->x[i]))\ngoto out;", ERROR_POINTER),
        ("struct s *p = get(a);\nif (!p)\nreturn -ENOMEM;", NULL),
        ("struct s *p __free(kfree) = get(a);\nif (p == NULL) {\ngoto out;\n}", NULL),
        ("irq = get(a);\nif (irq < 0)\nreturn irq;", ERROR_NUMBER),
        ("ret = get(a,\nb);\nunlock(l);\nif (unlikely(ret))\ngoto out;", ERROR_NUMBER),
        ("if (get(a))\nreturn -EIO;", ERROR_NUMBER),
        ("if (get(a))\ngoto out;", None),
        ("if (!get(a))\nreturn -EBUSY;", NULL),
        ("ret = get(a);\nif (!ret)\nreturn 0;", None),
        ("count = get(a);\nif (count)\nuse(count);", None),
        ("if (!get(a))\nreturn value;", None),
        ("return get(a);", None),
    ],
)
def test_the_check_after_a_call_shows_how_it_fails(code, failure):
    data = f"int f(void)\n{{\n{code}\n}}\n".encode()
    [found] = [call for call in calls.whole_calls(data) if call.name == "get"]
    assert found.failure == failure
    assert data[found.start : found.end].startswith(b"get(a")
    assert data[found.start : found.end].endswith(b")")


@pytest.mark.parametrize(
    ("code", "checks"),
    [
        ("if (id != 7)\nreturn -ENODEV;", [("id != 7", False)]),
        ("if (a > 1 || b) {\ndev_err(d, x);\ngoto out;\n}", [("a > 1 || b", False)]),
        ("while (busy()) {\nif (n++ > 9)\nreturn -ETIMEDOUT;\n}", [("n++ > 9", True)]),
        ("do {\nif (n++ > 9)\nreturn -ETIMEDOUT;\n} while (busy());", [("n++ > 9", True)]),
        ("if (id != 7)\nreturn 0;", []),
        ("if (id != 7)\ndev_err(d, x);", []),
        ("if (!d->table)\nreturn -EINVAL;", []),
        ("p = get(a);\nif (IS_ERR(p))\nreturn -EIO;", []),
        ("ret = get(a);\nif (ret)\ngoto err;", []),
    ],
)
def test_a_check_of_values_that_gives_up_can_be_made_to_fail(code, checks):
    data = f"int f(void)\n{{\n{code}\n}}\n".encode()
    found = [call for call in calls.whole_calls(data) if call.failure == CHECK]
    assert [(data[c.start : c.end].decode(), c.is_in_loop) for c in found] == checks


CHECKING = b"""#include <stdio.h>
int missing(void);
static int count;
static int probe(int id)
{
	if (id + count++ != 7)
		return -ENODEV;
	if (sizeof(int) == 3) {
		missing();
		return -EINVAL;
	}
	return 0;
}
int khtui_check(int site, int may_be_overruled, int holds) { return count == 2 || holds; }
int main(void)
{
	for (int id = 7; id > 4; id--)
		printf("%d ", probe(id));
}
"""


def test_a_wrapped_check_is_made_once_and_dead_code_stays_dead(tmp_path):
    found = [call for call in calls.whole_calls(CHECKING) if call.failure == CHECK]
    wrappers = {call: calls.wrapper(call, n, True) for n, call in enumerate(found, 1)}
    source = calls.rewritten(CHECKING, wrappers, [])
    assert (len(found), run_c(tmp_path, source, "-DENODEV=19", "-DEINVAL=22")) == (2, b"0 -19 0 ")


def run_c(folder, source, *flags):
    (folder / "khtui").symlink_to(Path(kernel.__file__).with_name("runtime") / "include")
    (folder / "a.c").write_bytes(source)
    subprocess.run(["cc", "-I.", *flags, "a.c"], cwd=folder, check=True)
    return subprocess.check_output(["./a.out"], cwd=folder)


PROGRAM = b"""#include <stdio.h>
#define say(x) do { printf("%d ", x); } while (0)
#define twice(x) (next(x) + next(x))
struct pair { int (*next)(int); };
static int next(int x) { return x + 1; }
int main(void)
{
	struct pair pair = { next };
	int ret = next(next(1)); /* next(0) */

	say(ret);
	say(pair.next(7));
	say(twice(1));
	say(__LINE__);
	return 0;
}
"""
RUNTIME = b"""
void khtui_enter(struct khtui_call *call)
{
	static int count;

	if (*call->name == 'n' && ++count == 4)
		call->skipped = 1, call->value = 100;
}
void khtui_leave(struct khtui_call *call) {}
long khtui_returned(struct khtui_call *call, long value) { return value; }
"""


def test_wrapped_calls_keep_their_values_and_lines_until_one_is_failed(tmp_path):
    found = calls.calls_named(PROGRAM, ["next", "say"])
    wrappers = {c: calls.wrapper(c, n, c.name == "next") for n, c in enumerate(found, 1)}
    assert run_c(tmp_path, calls.rewritten(PROGRAM, wrappers, []) + RUNTIME) == b"3 8 102 14 "


@pytest.mark.parametrize("first", ["// in: a/b.c", "\ufeff\r\n//IN:a/b.c\r", "/* in: ./a/b.c */"])
def test_a_trial_names_its_file_however_it_was_saved(first):
    assert Trial(f"{first}\nint x;\n").path == "a/b.c"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("int x;\n// in: a.c", "first line names the file"),
        ("// in: a.h", "goes in a .c file"),
        ("// in: a.c\nTRIAL_REPLACE(int) {}", "takes a return type"),
    ],
)
def test_a_malformed_trial_is_refused_with_the_cause(text, words):
    with pytest.raises(KhtuiError, match=words):
        Trial(text)


OLD = "#define LIMIT 4\n#define HALF(x) (x / 3)\nint mended(void) { return 1; }\nint same(void);\n"
NEW = OLD.replace("4", "8").replace("/ 3", "/ 2").replace("1;", "2;")


@pytest.mark.parametrize(
    ("code", "refused"),
    [
        ("TRIAL_REPLACE(int, mended, void) { return 2; }", "replaces mended"),
        ("void t(void) { trial_fail(mended, 1, 2); }", "replaces mended"),
        ("void t(void) { kunit_activate_static_stub(test, mended, f); }", "replaces mended"),
        ("int wanted = LIMIT;", "uses LIMIT"),
        ("#ifdef HALF\n#endif", "uses HALF"),
        ("TRIAL_REPLACE(int, same) { return HALF(mended()); } /* LIMIT */", ""),
        ("int t(void) { return trial_calls(mended); }", ""),
    ],
)
def test_a_trial_may_not_stand_in_for_the_change_or_follow_it(make_repo, call_in, code, refused):
    git = call_in(make_repo({"a": ""})).part(Git)
    file = ChangedFile(git, "a.c", git.store(OLD.encode()), git.store(NEW.encode()))
    trial = Trial(f"// in: a.c\n#include <khtui/trial.h>\n{code}\n")
    try:
        trial.require_fair([file])
        said = ""
    except KhtuiError as error:
        said = str(error)
    assert refused in said
    assert bool(said) == bool(refused)
