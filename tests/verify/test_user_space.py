"""User-space files in a toy kernel, with the real cc, ld and nm."""

import pytest

MAIN, PART, HEADER = "tools/meter/main.c", "tools/meter/part.c", "tools/meter/part.h"
FILES = {
    "scripts/Kbuild.include": "",
    HEADER: "struct scale {\n\tint unit;\n};\n",
    PART: '#include "part.h"\nint gain = 2;\nint spare = 3;\nint get_level(void) { return gain; }\n'
    "int offset(void) { return spare; }\nint tare(struct scale *s) { return s->unit; }\n",
    MAIN: '#include <stdlib.h>\n#include "part.h"\n#define GET(x) get_##x()\n'
    "extern int gain;\nint offset(void), stray(void), absent(void);\n"
    "int GET(level);\nstruct scale scale = { .unit = 1 };\n"
    "int main(void) { return gain + GET(level); }\n",
    "tools/meter/other.c": "int stray(void) { return 1; }\nint main(void) { return 0; }\n",
}


@pytest.fixture
def repo(make_repo):
    return make_repo(FILES)


def verify(repo):
    _, report = repo.khtui_json("verify", "--levels", "L3")
    failing = [each["message"] for each in report["findings"] if each["fails"]]
    return report["verdict"], " ".join(failing or report["gaps"])


@pytest.mark.parametrize(
    ("path", "old", "new", "verdict", "said"),
    [
        (PART, "int gain", "static int gain", "fail", "undefined reference to gain"),
        (PART, "get_level", "get_height", "fail", "undefined reference to get_level"),
        (MAIN, "return gain", "return absent()", "fail", "undefined reference to absent"),
        (PART, "int spare", "static int spare", "pass", ""),
        (MAIN, "return gain", "return offset() + rand() + atexit(abort)", "pass", ""),
        (MAIN, "int main", "int stray(void) { return 2; }\nint main", "pass", ""),
        (MAIN, "return gain", "return stray()", "incomplete", "whether stray links"),
        (MAIN, "int main", "int spare = 1;\nint main", "incomplete", "whether spare links"),
        (MAIN, "int main", "int begin", "incomplete", "whether main links"),
        (
            MAIN,
            "int main(void) { return",
            "#include <math.h>\nint main(void) { return cbrt(gain) +",
            "incomplete",
            "whether cbrt links",
        ),
    ],
)
def test_symbols_are_set_against_the_neighbours(repo, path, old, new, verdict, said):
    repo.replace(path, old, new)
    found = verify(repo)
    assert found[0] == verdict, found
    assert said in found[1]


def test_a_header_is_no_pass_while_an_unchanged_file_includes_it(repo):
    repo.replace(HEADER, "unit", "step")
    repo.replace(PART, "unit", "step")
    assert verify(repo) == (
        "incomplete",
        f"L3 link was not completed: {HEADER} may break {MAIN}. Build that yourself.",
    )
    repo.replace(MAIN, "unit", "step")
    assert verify(repo)[0] == "pass"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("int main(void) { int a = 0 return a; }", "fail"),
        ("int main(void) { return (1; }", "fail"),
        ("int main(void) { return 0;", "fail"),
        ("#include <generated.h>\nint main(void) { return 0; }", "incomplete"),
        ('int main(void) { return sizeof("v" VERSION); }', "incomplete"),
        ("int main(void) { return 0; }", "pass"),
    ],
)
def test_a_new_file_fails_only_for_what_no_makefile_can_mend(repo, text, verdict):
    repo.write("tools/meter/new.c", f"{text}\n")
    assert verify(repo)[0] == verdict
