"""The former home of these names. Use `khtui.kernel.paths`."""

from khtui.kernel import paths

SUFFIXES = tuple(suffix[1:] for suffix in paths.INDEXED_SUFFIXES)


def language_of(path: str) -> str | None:
    return paths.language_of(path) if paths.is_indexed(path) else None
