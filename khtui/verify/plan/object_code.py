"""Saying whether a change leaves the object code as it was, as a refactor or a cleanup should."""

from khtui.core.phrases import joined, phrase
from khtui.core.text import some
from khtui.verify.host.programs import Trouble
from khtui.verify.plan.builder import Builder
from khtui.verify.steps import Disassemble, ObjectCode, Plan

_MOST_FILES = 24


def compare(builder: Builder) -> Plan[None]:
    """Note each file as the first configuration that built both its sides has it."""
    pairs = {
        path: (build, was.object, now.object)
        for build in sorted(builder.builds, key=lambda b: b.configuration.name.startswith("i386"))[
            ::-1
        ]
        for path, now in build.after.items()
        if (was := build.before.get(path)) and was.object and now.object
    }
    same: dict[str, list[str]] = {}
    for path in sorted(pairs, key=lambda p: (p not in builder.survey.files, p))[:_MOST_FILES]:
        build, old_object, new_object = pairs[path]
        name, target = build.configuration.name, build.configuration.target
        try:
            old = yield from Disassemble(target, old_object)
            new = yield from Disassemble(target, new_object)
        except Trouble as error:
            builder.record.note(phrase("Object code was not compared: {0}", error))
            return
        if old.whole == new.whole:
            same.setdefault(name, []).append(path)
        else:
            builder.record.note(
                phrase("Object code of {0} ({1}): {2}", path, name, _told(old, new))
            )
    for name, paths in same.items():
        builder.record.note(phrase("Object code of {0} ({1}): the same", some(paths, 3), name))
    if len(pairs) > _MOST_FILES:
        builder.record.note(
            phrase("Object code was compared for {0} of {1} files.", _MOST_FILES, len(pairs))
        )


def _told(old: ObjectCode, new: ObjectCode) -> str:
    rows = []
    for name in old.functions.keys() | new.functions.keys():
        before, after = old.functions.get(name), new.functions.get(name)
        if before != after:
            growth = (after or (0,))[0] - (before or (0,))[0]
            state = phrase(" (gone)") * (not after) + phrase(" (new)") * (not before)
            rows.append((-abs(growth), name, f"{name}() {growth:+}" + state))
    if not rows:
        return phrase(
            "the same instructions; its data or layout differs, as line numbers can cause"
        )
    more = [phrase("and {0} more", len(rows) - 8)] * (len(rows) > 8)
    return phrase("bytes changed in {0}", joined(", ", [*(r[2] for r in sorted(rows)[:8]), *more]))
