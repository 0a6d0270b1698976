"""The versions of a series in a thread, each with its patches in order."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from khtui.mail.headings import has_diff, heading, is_patch
from khtui.mail.reading import Mail

_CHANGED_FILE = re.compile(r"(?m)^(?:diff --git \S+|\+\+\+) (?:[^/\s]+/)?(\S+)")


@dataclass
class Version:
    number: int
    cover: Mail | None = None
    patches: list[Mail] = field(default_factory=list)
    unreplaced: list[Mail] = field(default_factory=list)
    """Patches of other threads that it lacks, with no cover letter to say that it is whole."""
    earlier: list[Mail] = field(default_factory=list)
    """The patches of the version before, if they came along."""

    @property
    def missing(self) -> list[int]:
        """The patches that the subjects count and the thread lacks."""
        said = [heading(mail.subject) for mail in self.patches]
        total = max((each.total or 0 for each in said), default=0)
        return sorted({*range(1, total + 1)} - {each.number or 1 for each in said})

    @property
    def base_commit(self) -> str:
        """The commit that it says it applies to, if it names one."""
        said = "\n".join(mail.body for mail in [*self.patches, self.cover] if mail)
        return "".join(re.findall(r"(?m)^base-commit: ([0-9a-f]{12,64})$", said)[-1:])


def series_in(mails: Sequence[Mail]) -> list[Version]:
    """The newest version of each series, in the order in which they come."""
    found = []
    for group in _related(mails):
        if not (versions := versions_in(group)):
            continue
        found.append(last := versions[-1])
        last.earlier = [mail for each in versions[-2:-1] for mail in each.patches]
        if not last.cover:
            links = {link for mail in last.patches for link in (*_thread(mail), *_topics(mail))}
            last.unreplaced = [
                mail
                for mail in filter(is_patch, group)
                if mail not in last.patches and links.isdisjoint((*_thread(mail), *_topics(mail)))
            ]
    return found


def _thread(mail: Mail) -> list[str]:
    return list(filter(None, [mail.id, *mail.parents]))


def _topics(mail: Mail) -> list[tuple[str, str]]:
    """A patch's summary, with each of its files."""
    if not (is_patch(mail) and (summary := heading(mail.subject).summary)):
        return []
    return [(summary, path) for path in _CHANGED_FILE.findall(mail.body) if path != "/dev/null"]


def _related(mails: Sequence[Mail]) -> list[list[Mail]]:
    """The mails in groups, linked by thread, by their numbers, or by a summary and a file."""
    leaders: dict[object, object] = {}

    def leader(key: object) -> object:
        while (above := leaders.setdefault(key, key)) != key:
            leaders[key] = leaders[above]
            key = above
        return key

    def link(mail: Mail, key: object) -> None:
        leaders[leader(mail)] = leader(key)

    for mail in mails:
        for name in _thread(mail):
            link(mail, name)
    threads = {mail: leader(mail) for mail in mails}
    sizes = Counter(threads.values())
    runs: dict[object, dict[int, Mail]] = {}
    for mail in mails:
        said = heading(mail.subject)
        for topic in _topics(mail):
            link(mail, topic)
        # Without a thread, a series runs on until one of its numbers comes again.
        if said.number is not None and not said.is_reply and sizes[threads[mail]] == 1:
            run = runs.setdefault((mail.sender, said.version or 1, said.total), {})
            if said.number in run and leader(run[said.number]) != leader(mail):
                run.clear()
            link(mail, next(iter(run.values()), mail))
            run[said.number] = mail
    groups: dict[object, list[Mail]] = {}
    for mail in mails:
        groups.setdefault(leader(mail), []).append(mail)
    return list(groups.values())


def versions_in(mails: Sequence[Mail]) -> list[Version]:
    """The versions of one series, oldest first."""
    thread = {mail.id: mail for mail in reversed(mails)}  # of two with one id, the first
    unique = [mail for mail in mails if not mail.id or thread[mail.id] is mail]
    sent: dict[int, list[Mail]] = {}
    for mail in filter(is_patch, unique):
        sent.setdefault(_version_of(mail, thread), []).append(mail)
    versions: list[Version] = []
    for number, patches in sorted(sent.items()):
        version = Version(number, _cover(patches, number, thread), _in_order(patches))
        if versions and version.missing:
            version.patches = _in_order([*_not_sent_again(versions[-1], version), *patches])
        versions.append(version)
    return versions


def _version_of(patch: Mail, thread: Mapping[str, Mail]) -> int:
    """A patch's version. People mark only the cover or the first patch, or forget the mark."""
    said = heading(patch.subject)
    if said.version is not None:
        return said.version
    for above in (heading(thread[each].subject) for each in patch.parents if each in thread):
        if above.version and said.number:
            is_its_own = not above.is_reply and (above.is_cover or above.total == said.total)
            return above.version + (not is_its_own)
    return 1


def _cover(patches: Sequence[Mail], version: int, thread: Mapping[str, Mail]) -> Mail | None:
    """The mail that is numbered 0, or else the author's own that the patches hang from."""
    for mail in thread.values():
        said = heading(mail.subject)
        if said.is_cover and not said.is_reply and (said.version or 1) == version:
            return mail
    for patch in patches:
        above = thread.get(patch.parents[0]) if patch.parents else None
        if above and above.sender == patch.sender and not heading(above.subject).is_reply:
            said = heading(above.subject)
            if said.is_cover or not has_diff(above):
                return above if said.version in (None, version) else None
    return None


def _in_order(patches: Sequence[Mail]) -> list[Mail]:
    """The patches by number, or else as they came. One sent again replaces the first."""
    totals = Counter(heading(mail.subject).total for mail in patches)

    def fit(mail: Mail) -> tuple[int, bool]:
        """How well it fits. A stray file that was sent along has another total, or no version."""
        said = heading(mail.subject)
        return totals[said.total], said.version is not None

    places: dict[object, Mail] = {}
    for mail in patches:
        said = heading(mail.subject)
        place = said.number or said.summary or id(mail)
        first = places.setdefault(place, mail)
        if first.id in mail.parents:
            # Another's mail with the same subject is a reply that lacks its `Re:`.
            replaces = first.sender == mail.sender
        else:
            replaces = fit(mail) >= fit(first)
        if replaces:
            places[place] = mail
    # A patch without a number is a rival or an afterthought beside a numbered series, and so is
    # one with which somebody else answers.
    numbered = [mail for mail in places.values() if heading(mail.subject).number]
    chosen = [
        mail
        for mail in places.values()
        if heading(mail.subject).number or not mail.parents or mail.sender == patches[0].sender
    ]
    if numbered and Version(0, None, numbered).missing != [1]:
        chosen = numbered
    return sorted(chosen, key=lambda mail: heading(mail.subject).number or 1)


def _not_sent_again(earlier: Version, later: Version) -> Iterator[Mail]:
    """The earlier patches, if each later one was sent in reply to the one that it replaces."""
    by_place = {heading(mail.subject)[-2:]: mail.id for mail in earlier.patches}
    if all(by_place.get(heading(mail.subject)[-2:]) in mail.parents for mail in later.patches):
        yield from earlier.patches
