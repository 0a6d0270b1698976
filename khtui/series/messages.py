"""What a commit message takes from the repository: its usual prefix, and who signs it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.kernel.git import Git
from khtui.kernel.history import recent_subjects
from khtui.mail.messages import PREFIX
from khtui.mail.reading import Person, person


def usual_prefix(call: Call, revision: str, paths: Sequence[str]) -> str:
    """What recent commits to these files begin with; failing that, their folder's name."""
    subjects = recent_subjects(call, revision, paths[:20])
    used = Counter(found[0] for each in subjects if (found := PREFIX.match(each)))
    del used["treewide: "]
    if used:
        return used.most_common(1)[0][0]
    first = PurePosixPath(paths[0])
    return f"{first.parent.name or first.stem}: "


def identity(call: Call) -> Person:
    shown = call.part(Git).line("var", "GIT_COMMITTER_IDENT", env=git_environ(call.environ))
    name, _, rest = shown.partition(" <")
    if not (who := person(rest.partition(">")[0])):
        raise KhtuiError("git has no mail address for you. Set it: git config user.email ADDRESS")
    return Person(name, who.address)
