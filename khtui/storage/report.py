"""What `khtui cache` shows. Clients import this, so it imports nothing heavy."""

import msgspec


class CacheEntry(msgspec.Struct):
    name: str
    path: str
    bytes: int


class CacheUsage(msgspec.Struct):
    entries: list[CacheEntry]
    limit: int
    """For verification's part."""
    note: str = ""

    @property
    def total(self) -> int:
        return sum(entry.bytes for entry in self.entries)

    def render(self) -> str:
        rows = [f"{each.bytes / 1e6:10,.1f} MB  {each.name:16}{each.path}" for each in self.entries]
        limit = f"verification's limit is {self.limit / 1e6:,.0f} MB"
        return "\n".join([*rows, f"{self.total / 1e6:10,.1f} MB  in all; {limit}"])
