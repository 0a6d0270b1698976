"""The keys that panes share. Each means one thing; a pane only says what it does that to."""

from typing import NamedTuple

from textual.binding import Binding
from textual.keys import format_key

from khtui.tui.i18n import _


class Shared(NamedTuple):
    key: str
    meaning: str

    @property
    def shown(self) -> str:
        return " ".join(map(format_key, self.key.split(",")))

    def does(
        self, action: str, label: str, id: str, *, show: bool = True, priority: bool = False
    ) -> Binding:
        return Binding(
            self.key, action, label, show, priority=priority, tooltip=self.meaning, id=id
        )


def anywhere(key: str, action: str, label: str, id: str, show: bool = False) -> Binding:
    """Return a binding that comes before those of the widget with the focus."""
    return Binding(key, action, label, show, priority=True, id=id)


SHARED: list[Shared] = []


def _shared(key: str, meaning: str) -> Shared:
    SHARED.append(Shared(key, meaning))
    return SHARED[-1]


SEARCH = _shared("slash", _("Search"))
NEXT = _shared("right_square_bracket", _("Go to the next hunk, job or proposal"))
PREVIOUS = _shared("left_square_bracket", _("Go to the previous one"))
SWITCH = _shared("w", _("Switch the pane's view"))

CODE = _shared("d", _("Show the code behind it"))
CALLERS = _shared("c", _("Show its callers"))
SESSION = _shared("s", _("Open the session behind it"))
OUTPUT = _shared("o", _("Show its log or its full text"))

ACCEPT = _shared("a", _("Accept it"))
REJECT = _shared("x", _("Turn it down, or put it away"))
REMOVE = _shared("X,delete", _("Remove it, or keep it out for good"))
UNDO = _shared("u,ctrl+z", _("Undo"))
PIN = _shared("p", _("Pin it, so that the model always gets it"))

NEW = _shared("i", _("Insert a new one"))
EDIT = _shared("e", _("Edit it"))
IMPORT = _shared("F", _("Bring in from a file or a folder"))
EXPORT = _shared("E", _("Export"))

TASK = _shared("t", _("Tell the agent what to do about it"))
VERIFY = _shared("v", _("Verify it"))
AGAIN = _shared("r", _("Run it again, on what is there now"))
