"""The front ends name operations through `khtui.api`, where mypy checks them."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import khtui
from khtui.core.operations import operations

PACKAGE = Path(khtui.__file__).parent


def test_the_stub_names_every_module_that_defines_an_operation():
    decorated = re.compile(r"^@operation\(.*?^def (\w+)", re.MULTILINE | re.DOTALL)
    defined = {name for f in PACKAGE.rglob("*.py") for name in decorated.findall(f.read_text())}
    code = "from khtui.core.operations import operations; print(*operations())"
    assert set(subprocess.check_output([sys.executable, "-c", code], text=True).split()) == defined


def test_no_front_end_names_an_operation_in_a_string():
    by_name = re.compile(r'\.(?:call|send)\(\s*f?"')
    assert [f.name for f in PACKAGE.rglob("*.py") if by_name.search(f.read_text())] == []


def test_leaving_out_none_never_changes_what_is_asked():
    for each in operations().values():
        for parameter in inspect.signature(each.function).parameters.values():
            if "None" in str(parameter.annotation).replace("=None", ""):
                assert parameter.default is None, f"{each.name}({parameter.name})"


def test_mypy_refuses_a_wrong_operation_argument_or_field(tmp_path):
    (tmp_path / "client.py").write_text(
        "from khtui import api\n"
        "from khtui.service.client import Client\n"
        "def use(client: Client) -> None:\n"
        "    client.invoke(api.ledger_entry, id=3).verdict\n"
        "    client.invoke(api.ledger_entries, id=3)\n"
        "    client.invoke(api.ledger_entry, number=3)\n"
        "    client.invoke(api.ledger_entry, id='3')\n"
        "    client.invoke(api.ledger_entry, id=3).outcome\n"
        "    client.invoke(api.uncommitted)\n"
    )
    command = [sys.executable, "-m", "mypy", tmp_path / "client.py"]
    said = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True).stdout
    assert set(re.findall(r"client\.py:(\d+): error", said)) == set("56789"), said
