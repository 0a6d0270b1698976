"""What a path's place in the tree says."""


def is_userspace(path: str) -> bool:
    """Programs that run on the build host, or on the kernel rather than in it."""
    in_tools = path.startswith("arch/") and "/tools/" in path
    return in_tools or path.startswith(("tools/", "scripts/", "usr/", "Documentation/"))


def is_under(path: str, scope: str) -> bool:
    """The empty scope is the whole tree."""
    return not scope or path == scope or path.startswith(f"{scope}/")


def folders_above(path: str) -> list[str]:
    """The nearest first, ending with the top one, which is the empty string."""
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(len(parts) - 1, -1, -1)]
