"""Measuring what is stored."""

from khtui.core.call import Call
from khtui.storage.report import CacheEntry, CacheUsage
from khtui.storage.rows import SHOWN, size_of
from khtui.verify.host import cache as verification

_FOLDERS = ("logs", "reproducers", "objects")


def usage(call: Call) -> CacheUsage:
    """Each byte is in one entry: an entry for a whole folder leaves out those listed within it."""
    store, state, cache = call.project.store, call.project.state_dir, call.project.cache_dir
    size = verification.size
    entries = [
        CacheEntry(name, str(store.path), sum(size_of(store, table) for table in tables))
        for name, tables in SHOWN.items()
    ]
    outputs = sum(map(size, state.glob("sessions/*/outputs")))
    entries += [
        CacheEntry("tool outputs", str(state / "sessions/*/outputs"), outputs),
        CacheEntry("sessions", str(state / "sessions"), size(state / "sessions") - outputs),
        *(CacheEntry(name, str(state / name), size(state / name)) for name in _FOLDERS),
    ]
    entries.append(CacheEntry("other state", str(state), max(0, size(state) - _total(entries))))
    built = verification.folders(call)
    rest = [each for each in sorted(cache.glob("*/")) if each.is_dir() and each.name != "verify"]
    entries += [CacheEntry(folder.name, str(folder), size(folder)) for folder in rest]
    entries += [CacheEntry("verification", str(folder), size(folder)) for folder in built]
    return CacheUsage(entries, verification.limit(call))


def _total(entries: list[CacheEntry]) -> int:
    return sum(entry.bytes for entry in entries)
