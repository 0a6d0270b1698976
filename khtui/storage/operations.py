"""Operations on what khtui has stored."""

import time

from msgspec.structs import replace

from khtui.core.activity import Busy
from khtui.core.call import Call
from khtui.core.operations import CLIENTS, Effect, operation
from khtui.storage.collection import collect
from khtui.storage.report import CacheUsage
from khtui.storage.usage import usage
from khtui.verify.host import cache as verification

_PATIENCE_SECONDS = 5


@operation(Effect.READS, CLIENTS)
def cache_usage(call: Call) -> CacheUsage:
    """Show the size of each thing that khtui stores for this repository."""
    return usage(call)


@operation(Effect.WRITES, CLIENTS)
def cache_clear(call: Call) -> CacheUsage:
    """Remove caches, logs and whatever else no undo or evidence needs, and say what went."""
    before = usage(call)
    verification.clear(call)
    note = _collect(call)
    left = {(each.name, each.path): each.bytes for each in usage(call).entries}
    freed = [replace(e, bytes=e.bytes - left.get((e.name, e.path), 0)) for e in before.entries]
    return CacheUsage([each for each in freed if each.bytes > 0], before.limit, note)


def _collect(call: Call) -> str:
    call.project.jobs.activity.step_aside()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            collect(call.project, clearing=True)
        except Busy as busy:
            if time.monotonic() > deadline:
                return f"Logs, objects and records were left: {busy}"
            call.cancel.sleep(0.2)
        else:
            return ""
