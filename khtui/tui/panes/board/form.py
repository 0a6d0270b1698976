"""The form for a new pipeline, with its folder picker."""

from pathlib import PurePosixPath
from typing import Any, get_args

from textual.app import App

from khtui.core.errors import KhtuiError
from khtui.pipeline.definition import Preset
from khtui.tui.i18n import _
from khtui.tui.link import Link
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

    async def edit(self, app: App[Any], link: Link, field: str) -> None:
        value: str | None
        if field == "approval":
            value = "" if self._values[field] else _("needed")
        elif field == "folder":
            value = await _pick_folder(app, link, self._values[field] or ".")
        else:
            value = await ask(app, _FIELDS[field][1], self._values[field])
        self._values[field] = self._values[field] if value is None else value
        for role in self._chain():
            if role not in get_args(Preset) and not self._prompts.get(role):
                question = _("What does the role {role} do?").format(role=role)
                self._prompts[role] = await ask(app, question) or ""

    def definition(self) -> dict[str, Any]:
        values, chain = self._values, self._chain()
        if not values["id"]:
            raise KhtuiError(_("Give the pipeline an id first."))
        first, last = (chain[0], chain[-1]) if chain else ("", "")
        gates: list[dict[str, Any]] = [
            {"after": first, "verify": values["verify"].upper()},
            {"after": last, "command": values["command"]},
            {"after": last, "approval": bool(values["approval"])},
        ]
        roles = {
            role: {"preset": role} if role in get_args(Preset) else {"prompt": self._prompts[role]}
            for role in chain
        }
        chosen = [gate for gate in gates if all(gate.values())]
        return {
            "id": values["id"],
            "folder": values["folder"],
            "roles": roles,
            "chain": chain,
            "gates": chosen,
        }

    def _chain(self) -> list[str]:
        return self._values["chain"].replace(",", " ").split()


async def _pick_folder(app: App[Any], link: Link, folder: str) -> str | None:
    while True:
        names = await link.call("folder_list", list[str], path=folder)
        lines = [Line((_("Use {folder}").format(folder=folder), "heading"), data=folder)]
        if folder != ".":
            lines.append(Line("../", data=str(PurePosixPath(folder).parent)))
        lines += [Line(f"{name}/", data=str(PurePosixPath(folder, name))) for name in names]
        chosen: str | None = await choose(app, _("The work folder"), lines)
        if chosen is None or chosen == folder:
            return chosen
        folder = chosen
