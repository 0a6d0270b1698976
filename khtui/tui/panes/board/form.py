"""The form for a new pipeline, with its folder picker."""

from pathlib import PurePosixPath
from typing import get_args

from khtui import api
from khtui.core.errors import KhtuiError
from khtui.pipeline.definition import Gate, Preset
from khtui.tui.i18n import _
from khtui.tui.link import unchecked
from khtui.tui.panes.base import Pane
from khtui.tui.widgets.dialogs import ask
from khtui.tui.widgets.lines import Line
from khtui.tui.widgets.viewer import choose
from khtui.tui.words import padded

_FIELDS = {
    "id": (_("Id"), _("The pipeline's id, such as hwmon-fixes")),
    "folder": (_("Work folder"), ""),
    "chain": (
        _("Roles in order"),
        _("Names between spaces; author, reviewer and tester have prompts"),
    ),
    "verify": (_("Verify to level"), _("L1 to L4, checked after the first role; or nothing")),
    "command": (_("Gate command"), _("A command that must pass after the last role; or nothing")),
    "approval": (_("Your approval"), ""),
}
CREATE = "create"


class Form:
    def __init__(self) -> None:
        self._values = dict.fromkeys(_FIELDS, "") | {
            "chain": "author reviewer tester",
            "verify": "L3",
        }
        self._prompts: dict[str, str] = {}

    def lines(self) -> list[Line]:
        fields = (
            Line((padded(label, 17), "accent"), self._values[name] or ("-", "muted"), data=name)
            for name, (label, _hint) in _FIELDS.items()
        )
        return [*fields, Line((_("Create it"), "heading"), data=CREATE)]

    async def edit(self, pane: Pane, field: str) -> None:
        value: str | None
        if field == "approval":
            value = "" if self._values[field] else _("needed")
        elif field == "folder":
            value = await _pick_folder(pane, self._values[field] or ".")
        else:
            value = await ask(pane, _FIELDS[field][1], self._values[field])
        self._values[field] = self._values[field] if value is None else value
        for role in self._chain():
            if role not in get_args(Preset) and not self._prompts.get(role):
                question = _("What does the role {role} do?").format(role=role)
                self._prompts[role] = await ask(pane, question) or ""

    async def create(self, pane: Pane) -> None:
        values, chain = self._values, self._chain()
        if not values["id"]:
            raise KhtuiError(_("Give the pipeline an id first."))
        first, last = (chain[0], chain[-1]) if chain else ("", "")
        gates = (
            Gate(first, verify=unchecked(values["verify"].upper() or None)),
            Gate(last, command=values["command"]),
            Gate(last, approval=bool(values["approval"])),
        )
        roles = {
            role: {"preset": role} if role in get_args(Preset) else {"prompt": self._prompts[role]}
            for role in chain
        }
        chosen = tuple(gate for gate in gates if chain and gate != Gate(gate.after))
        await pane.link.invoke(
            api.pipeline_define, values["id"], values["folder"], roles, chain, chosen
        )

    def _chain(self) -> tuple[str, ...]:
        return tuple(self._values["chain"].replace(",", " ").split())


async def _pick_folder(pane: Pane, folder: str) -> str | None:
    while True:
        names = await pane.link.invoke(api.folder_list, path=folder)
        lines = [Line((_("Use {folder}").format(folder=folder), "heading"), data=folder)]
        if folder != ".":
            lines.append(Line("../", data=str(PurePosixPath(folder).parent)))
        lines += [Line(f"{name}/", data=str(PurePosixPath(folder, name))) for name in names]
        chosen: str | None = await choose(pane, _("The work folder"), lines)
        if chosen is None or chosen == folder:
            return chosen
        folder = chosen
