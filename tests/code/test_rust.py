"""The code graph on Rust."""

import pytest

from khtui.code.parsing.rust import ParsedRust
from khtui.code.queries.symbols import COMMON_FILES
from khtui.kernel.conditions import rust_condition

FILES = {
    "lamp.c": "int lamp_on(int level)\n{\n\treturn level;\n}\n",
    "rust/lamp.rs": """\
// fn commented() {}
pub struct Lamp<T> {
    level: T,
}

impl<T> Lamp<T> {
    pub fn light<U>(&self) -> i32 {
        shout!("light()");
        unsafe { bindings::lamp_on(dim(3)) }
    }
}

fn dim(level: i32) -> i32 {
    level / 2
}

macro_rules! shout {
    ($text:expr) => {};
}
""",
    "rust/room.rs": "fn enter(lamp: &Lamp<u8>) {\n    lamp.light::<u8>();\n}\n",
}


@pytest.fixture
def ask(make_repo, open_workspace):
    workspace = open_workspace(make_repo(FILES))
    return lambda operation, name: workspace.call(operation, {"name": name}).results


def test_a_call_with_type_arguments_is_found_for_a_common_word(make_repo, open_workspace):
    many = {f"c/{n}.c": f"int light = {n};\n" for n in range(COMMON_FILES)}
    workspace = open_workspace(make_repo(many | {"rust/room.rs": FILES["rust/room.rs"]}))
    (hit,) = workspace.call("dependency_find_callers", {"name": "light"}).results
    assert (hit.path, hit.line) == ("rust/room.rs", 2)


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("Lamp", [("struct", 2)]),
        ("Lamp::light", [("function", 7)]),
        ("shout", [("macro", 17)]),
        ("commented", []),
    ],
)
def test_definitions(ask, name, found):
    assert [(hit.kind, hit.line) for hit in ask("code_definition", name)] == found


def test_calls_cross_files_and_reach_c(ask):
    callees = {h.name: str(h.targets[0]) for h in ask("dependency_find_callees", "light")}
    assert callees == {"shout": "rust/lamp.rs:17", "lamp_on": "lamp.c:1", "dim": "rust/lamp.rs:13"}
    assert [hit.name for hit in ask("dependency_find_callers", "lamp_on")] == ["light"]
    [call] = ask("dependency_find_callers", "light")
    assert (call.name, call.certain) == ("enter", False)


@pytest.mark.parametrize(
    ("cfg", "holds"),
    [
        ("CONFIG_A", True),
        ('CONFIG_A = "y"', False),
        ("all(CONFIG_A, not(any(CONFIG_B, test)),)", True),
        ("any(CONFIG_B, not(CONFIG_A))", False),
        ('feature = "std"', None),
    ],
)
def test_a_cfg_covers_its_item_and_no_other(cfg, holds):
    text = f"#[cfg({cfg})]\n/// Doc.\n#[inline]\nfn a() {{ inner(); }}\nfn b() {{ outer(); }}\n"
    source = ParsedRust(text.encode())
    [guard] = source.conditions(text.index("inner"))
    assert (rust_condition(guard).value({"A": "m"}), source.conditions(text.index("outer"))) == (
        holds,
        [],
    )
