"""Draw the pictures of each pane from `khtui --demo`, in a real terminal."""

import io
import subprocess
import sys
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tests.support.terminal import Terminal

WIDE, SMALL = (140, 40), (80, 24)
# Each picture: the keys that lead to it, and text that shows it is ready.
PICTURES = {
    WIDE: {
        "diff": (["F3"], "1 file · pass"),
        "verify": (["F4", "]"], "L4 trial"),
        "ledger": (["F5"], "✗"),
        "code": (["F6", "f", *"ring_push", "Enter", "c"], "ring_test.c"),
        "context": (["F7"], "last sent"),
        "graph": (["F8"], "changed, executed"),
        "memory": (["F9", "i"], "INDEX.md"),
        "board": (
            ["F10", "3", "Enter", *"team", "Enter", "j", "Enter", "Enter", "G", "Enter"],
            "(author)",
        ),
    },
    SMALL: {"agent-80x24": ([], "Proved")},
}


def save(terminal: Terminal, columns: int, path: Path, title: str = "khtui --demo") -> None:
    console = Console(record=True, width=columns, file=io.StringIO())
    console.print(Text.from_ansi(terminal.screen("-eN").rstrip("\n")), no_wrap=True)
    svg = console.export_svg(title=title).replace("Fira Code", "DejaVu Sans Mono")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ')
    subprocess.run(["rsvg-convert", "-o", path], input=svg.encode(), check=True)


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for size, pictures in PICTURES.items():
        with Terminal(folder, {}, "--demo", size=size) as terminal:
            terminal.expect("Press Enter")
            time.sleep(2)  # for the index, so that the snapshot is the usual one
            terminal.press("Enter")
            terminal.expect("Proved")
            for name, (keys, ready) in pictures.items():
                for key in keys:
                    terminal.press(key)
                    time.sleep(0.6)
                terminal.expect(ready)
                save(terminal, size[0], folder / f"{name}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
