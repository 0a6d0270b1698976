"""The service's state words in the person's language, and columns that wide characters keep."""

from rich.cells import cell_len

from khtui.tui.i18n import _
from khtui.verify.report import Level

_STATES = {
    # Verdicts and jobs
    "pass": _("pass"),
    "fail": _("fail"),
    "not run": _("not run"),
    "incomplete": _("incomplete"),
    "review": _("review"),
    "reject": _("reject"),
    "queued": _("queued"),
    "held": _("held"),
    "conflict": _("conflict"),
    "running": _("running"),
    "done": _("done"),
    "failed": _("failed"),
    "cancelled": _("cancelled"),
    "built": _("built"),
    "ran": _("ran"),
    "proved": _("proved"),
    # Pipelines, their roles and their tasks
    "defined": _("defined"),
    "paused": _("paused"),
    "archived": _("archived"),
    "working": _("working"),
    "idle": _("idle"),
    "external": _("external"),
    "unseeded": _("unseeded"),
    "open": _("open"),
    "claimed": _("claimed"),
    "waiting": _("waiting"),
    "routed": _("routed"),
    "finished": _("finished"),
    # What happened to a series, a finding or a candidate
    "started": _("started"),
    "adopted": _("adopted"),
    "rebased": _("rebased"),
    "rewritten": _("rewritten"),
    "sign-off given": _("sign-off given"),
    "signed off": _("signed off"),
    "exported": _("exported"),
    "imported": _("imported"),
    "abandoned": _("abandoned"),
    "drafted": _("drafted"),
    "confirmed": _("confirmed"),
    "waived": _("waived"),
    "promoted": _("promoted"),
    "discarded": _("discarded"),
    # Rules, nodes, requests and calls
    "proposed": _("proposed"),
    "approved": _("approved"),
    "active": _("active"),
    "resolved": _("resolved"),
    "superseded": _("superseded"),
    "sent": _("sent"),
    "blocked": _("blocked"),
    "unchecked": _("unchecked"),
    "dismissed": _("dismissed"),
    "indirect": _("indirect"),
    "registration": _("registration"),
    "implementation": _("implementation"),
}
LEVEL_NAMES: dict[Level, str] = {
    "L1": _("style"),
    "L2": _("lint"),
    "L3": _("build"),
    "L4": _("run"),
}


def state_word(state: str, width: int = 0) -> str:
    return padded(_STATES.get(state, state), width)


def padded(text: str, width: int) -> str:
    """`str.ljust` in terminal cells."""
    return text + " " * (width - cell_len(text))
