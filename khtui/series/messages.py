"""What a commit message takes from the repository: its prefix, its signer, and `Assisted-by`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.kernel.history import recent_subjects
from khtui.kernel.paths import is_source
from khtui.mail.reading import Person, person
from khtui.mail.trailers import prefix_of

_PROCESS = "Documentation/process"
_ASKS_FOR_IT = r"^[[:space:]]+Assisted-by: "


def usual_prefix(call: Call, revision: str, paths: Sequence[str]) -> str:
    """What commits to these files begin with; else what their neighbours' do, or their folder."""
    main = [path for path in paths if is_source(path)] or list(paths)
    first = PurePosixPath(main[0])
    names = {PurePosixPath(path).stem for path in main}
    own = _prefixes(call, revision, main[:20])
    # A sweep through a subsystem can outnumber the commits that were about this file.
    named = [each for each in own if names & _words(each)] if len(names) == 1 else []
    if usual := _commonest(named or own):
        return usual
    if len(names) == 1 and first.parent.name:
        files = call.part(Git).blobs_at(revision, [f"{first.parent}/"])
        others = {PurePosixPath(path).stem for path in files} - {first.parent.name}
        like_theirs = (
            first.stem.join(each.rsplit(name, 1))
            for each in _prefixes(call, revision, [str(first.parent)])
            for name in others & _words(each)
        )
        if usual := _commonest(like_theirs):
            return usual
    return f"{first.parent.name or first.stem}: "


def _prefixes(call: Call, revision: str, paths: Sequence[str]) -> list[str]:
    found = map(prefix_of, recent_subjects(call, revision, paths))
    return [each for each in found if each not in ("", "treewide: ")]


def _words(prefix: str) -> set[str]:
    return set(re.findall(r"[\w-]+", prefix))


def _commonest(prefixes: Iterable[str]) -> str:
    return next((prefix for prefix, _ in Counter(prefixes).most_common(1)), "")


def identity(call: Call) -> Person:
    shown = call.part(Git).line("var", "GIT_COMMITTER_IDENT", env=git_environ(call.environ))
    name, _, rest = shown.partition(" <")
    if not (who := person(rest.partition(">")[0])):
        raise KhtuiError("git has no mail address for you. Set it: git config user.email ADDRESS")
    return Person(name, who.address)


def assisted_by(call: Call, revision: str, models: Iterable[str]) -> list[str]:
    """The trailers for these models' work, as the setting or else the tree's documents have it."""
    if not (models := list(models)):
        return []
    form = call.settings.series.assisted_by or _documented_form(call.part(Git), revision)
    values = (form.replace("{model}", model) for model in models if form not in ("", "none"))
    return [f"Assisted-by: {value}" for value in dict.fromkeys(values)]


def _documented_form(git: Git, revision: str) -> str:
    """The first form that the documents set out, without its optional parts."""
    found = git.attempt("grep", "-hE", _ASKS_FOR_IT, revision, "--", _PROCESS)
    lines = decode(found.stdout).splitlines()
    # The definition has placeholders, and an example may name somebody else's model.
    defined = (line for line in lines if re.search(r"\[|_|\bLLM\b", line))
    form = re.sub(r"\s*\[[^\]]*\]", "", next(defined, "").partition(": ")[2]).strip()
    form = re.sub(r"\bMODEL\w*", "{model}", re.sub(r"\bAGENT\w*", "khtui", form))
    return form or "khtui:{model}" * bool(lines)
