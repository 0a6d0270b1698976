"""Keeping what the service's events make the IDE draw within what a slow SSH link carries."""

from time import monotonic

from textual.drivers.linux_driver import LinuxDriver

_BYTES_A_SECOND = 24_000
_LONGEST_WAIT = 0.75


class MeteredDriver(LinuxDriver):
    """A driver that counts what it writes. It holds nothing back, so a key is painted at once."""

    _paid_until = 0.0

    def write(self, data: str) -> None:
        now = monotonic()
        paid = max(MeteredDriver._paid_until, now) + len(data) / _BYTES_A_SECOND
        MeteredDriver._paid_until = min(paid, now + _LONGEST_WAIT)
        super().write(data)

    @classmethod
    def seconds_owed(cls) -> float:
        return max(0, cls._paid_until - monotonic())
