"""The system prompt: khtui's contract, the tree's own guide, then skills and memory."""

from importlib.resources import files

from khtui.agent.memory.prompt import memory_prompt
from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.kernel.paths import tree_path
from khtui.memory.gate import GUIDES
from khtui.privacy.marks import CUT

MAX_GUIDE_CHARACTERS = 32_000


def system_prompt(call: Call) -> str:
    contract = (files("khtui.agent") / "contract.md").read_text()
    return "\n".join([contract, *_tree_guide(call), *memory_prompt(call)])


def _tree_guide(call: Call) -> list[str]:
    root = call.project.root
    guides: dict[str, str] = {}
    for name in sorted(path.name for path in root.iterdir() if path.name.lower() in GUIDES):
        try:
            path = tree_path(root, name)
        except Refused:
            continue
        if (root / path).is_file() and not call.hides(name) and not call.hides(path):
            with (root / path).open(encoding="utf-8-sig", errors="replace") as guide:
                text = guide.read(MAX_GUIDE_CHARACTERS)
                rest = f"\n{CUT} Read {path} for the rest." if guide.read(1) else ""
            guides.setdefault(text.strip() + rest, name)  # one is often a link to the other
    return [f"# The tree's own guide, from {name}\n\n{text}\n" for text, name in guides.items()]
