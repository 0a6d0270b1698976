"""The paths that the person keeps from every model, in every session."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated

from khtui.context.graph.selection import excluded_paths
from khtui.context.survey import KeySurvey
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.exclusions import is_excluded, is_glob
from khtui.core.operations import CLIENTS, PEOPLE, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.kernel.paths import tree_path
from khtui.privacy.marks import EXCLUDED_LINE

Pattern = Annotated[str, doc("A file, a folder, or a glob such as drivers/acme/*.h.")]
_PATH = re.compile(r"[\w.+@,/-]*[./][\w.+@,/-]*")


def project_exclusions(call: Call) -> set[str]:
    stored = (row[0] for row in call.project.store.query("SELECT pattern FROM exclusions"))
    return {*stored, *normalised(call, call.settings.context.exclude), *excluded_paths(call)}


def normalised(call: Call, patterns: Iterable[str]) -> list[str]:
    """The patterns as the tree names them: no `./`, no trailing slash, and links resolved."""
    paths = [tree_path(call.project.root, pattern.strip()) for pattern in patterns]
    return ["*" if path == "." else path for path in paths]


def unmatched(call: Call, patterns: Iterable[str]) -> dict[str, str]:
    """A warning for each pattern that matches nothing. It still holds: the file may come later."""
    return {
        pattern: phrase(
            "The exclusion {0} matches nothing in the tree. Check its spelling, and that it "
            "starts at the tree's top.",
            pattern,
        )
        for pattern in patterns
        if not call.part(KeySurvey).matches(pattern)
    }


def mentions_excluded(text: str, patterns: Sequence[str]) -> bool:
    """Whether the text names an excluded path, perhaps under a checkout's folder."""
    if any(pattern in text for pattern in patterns):
        return True
    globs = list(filter(is_glob, patterns))
    for word in set(_PATH.findall(text)) if globs else ():
        parts = word.rstrip(".,").split("/")
        if any(is_excluded("/".join(parts[start:]), globs) for start in range(len(parts))):
            return True
    return False


def without_excluded_lines(log: str, patterns: Sequence[str]) -> str:
    """A log without the lines about excluded files, or the source quoted under them."""
    kept: list[str] = []
    depth = None
    for line in log.split("\n"):
        indent = len(line) - len(line.lstrip())
        if patterns and mentions_excluded(line, patterns):
            kept.append(f"{line[:indent]}{EXCLUDED_LINE}")
            depth = indent
        elif depth is None or indent <= depth:
            kept.append(line)
            depth = None
    return "\n".join(kept)


@operation(Effect.READS, CLIENTS)
def exclusion_list(call: Call) -> list[str]:
    """List what no model is shown in this repository."""
    patterns = sorted(project_exclusions(call))
    for text in unmatched(call, patterns).values():
        call.progress(text)
    return patterns


@operation(Effect.WRITES, CLIENTS)
def exclusion_add(call: Call, pattern: Pattern) -> str | None:
    """Keep a path from every model, from the next request on. Says so if it matches nothing."""
    (pattern,) = normalised(call, [pattern])
    call.project.store.execute("INSERT OR IGNORE INTO exclusions VALUES (?)", [pattern])
    return unmatched(call, [pattern]).get(pattern)


@operation(Effect.WRITES, PEOPLE)
def exclusion_lift(call: Call, pattern: Pattern) -> None:
    """Let models see an excluded path again."""
    gone = call.project.store.execute(
        "DELETE FROM exclusions WHERE pattern = ?", normalised(call, [pattern])
    )
    if not gone.rowcount:
        raise KhtuiError(
            "{0} is not excluded here. It may come from the `context.exclude` setting, or from "
            "the graph.",
            pattern,
        )
