"""What a model may ask of a guest, checked as the command line's flags are."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import doc
from khtui.core.phrases import phrase, to_builtins
from khtui.kernel.paths import tree_path
from khtui.reports.store import Reports
from khtui.settings.guest import MAX_TRIAL_CHARACTERS, GuestSettings
from khtui.verify.lab import trial as trials

Trial = Annotated[
    str,
    doc("A KUnit file's text, first line `// in: PATH`. Load the skill write-a-trial first."),
]
Reproducer = Annotated[str, doc("A script's or C program's text. It fails by status or splat.")]
Command = Annotated[str, doc("A shell command for the guest.")]
Sanitizers = Annotated[bool, doc("KASAN and lockdep.")]
Options = Annotated[tuple[str, ...], doc("More Kconfig options, as FOO or FOO=m.")]

_IS_C = re.compile(r"^[ \t]*#[ \t]*include[ \t]*[<\"]|^(?:int|void)\s+main\s*\(", re.M)
_LIKE = {
    "options": phrase("Write each as FOO, FOO=y or FOO=m."),
    "kselftests": phrase("Write each as timers, timers:nanosleep or auto."),
}


def asked_for(
    call: Call,
    trial: str,
    reproducer: str,
    command: str,
    sanitizers: bool,
    options: Sequence[str],
    kselftests: Sequence[str] = (),
    sweep: bool = False,
) -> GuestSettings:
    """Return the person's guest with these added. What the model leaves out stays as it was set."""
    own = call.settings.guest
    if trial:
        tree_path(call.project.root, trials.Trial(trial).path)
    asked = {
        "trial": trial,
        "command": command,
        "sweep": sweep,
        "kasan": sanitizers,
        "lockdep": sanitizers,
        "options": [*dict.fromkeys([*own.options, *options])],
        "kselftests": [*dict.fromkeys([*own.kselftests, *kselftests])],
    }
    try:
        guest = msgspec.convert(
            to_builtins(own) | {name: value for name, value in asked.items() if value},
            GuestSettings,
        )
    except msgspec.ValidationError as error:
        name = re.findall(r"`\$\.(\w+)", str(error))[-1]
        advice = _LIKE.get(name) or phrase("It is too long, or holds a NUL.")
        raise KhtuiError("Bad `{0}`. {1}", name, advice) from None
    return msgspec.structs.replace(guest, reproducer=_kept(call, reproducer) or own.reproducer)


def _kept(call: Call, text: str) -> str:
    if not text:
        return ""
    if not text.strip() or "\0" in text or len(text) > MAX_TRIAL_CHARACTERS:
        raise KhtuiError("Bad `reproducer`. It is blank or too long, or holds a NUL.")
    is_c = _IS_C.search(text) and not text.lstrip().startswith("#!")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "reproducer.c" if is_c else "reproducer.sh")
        file.write_bytes(text.encode(errors="replace"))
        return call.part(Reports).keep(file)
