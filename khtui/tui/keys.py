"""The keys that panes share. Each means one thing; a pane only says what it does that to."""

from typing import NamedTuple

from textual.binding import Binding
from textual.keys import format_key

from khtui.core.i18n import _


class Shared(NamedTuple):
    key: str
    meaning: str

    @property
    def shown(self) -> str:
        return " ".join(map(format_key, self.key.split(",")))

    def does(
        self, action: str, label: str, id: str, *, show: bool = True, priority: bool = False
    ) -> Binding:
        return Binding(self.key, action, label, show, None, priority, self.meaning, id)


SEARCH = Shared("slash", _("Search"))
NEXT = Shared("right_square_bracket", _("Go to the next hunk, job or proposal"))
PREVIOUS = Shared("left_square_bracket", _("Go to the previous one"))
SWITCH = Shared("w", _("Switch the pane's view"))

CODE = Shared("d", _("Show the code behind it"))
CALLERS = Shared("c", _("Show its callers"))
SESSION = Shared("s", _("Open the session behind it"))
OUTPUT = Shared("o", _("Show its log or its full text"))

ACCEPT = Shared("a", _("Accept it"))
REJECT = Shared("x", _("Turn it down, or put it away"))
REMOVE = Shared("X,delete", _("Remove it, or keep it out for good"))
UNDO = Shared("u,ctrl+z", _("Undo"))
PIN = Shared("p", _("Pin it, so that the model always gets it"))

NEW = Shared("i", _("Insert a new one"))
EDIT = Shared("e", _("Edit it"))
IMPORT = Shared("F", _("Bring in from a file or a folder"))
EXPORT = Shared("E", _("Export"))

TASK = Shared("t", _("Tell the agent what to do about it"))
VERIFY = Shared("v", _("Verify it"))
AGAIN = Shared("r", _("Run it again, on what is there now"))

SHARED = tuple(each for each in dict(globals()).values() if isinstance(each, Shared))
