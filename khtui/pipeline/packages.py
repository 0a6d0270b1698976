"""A pipeline as a zip file: its definition and skills, or a run's patches and evidence."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated

import msgspec

from khtui.context.reader import clean
from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import CLIENTS, Effect, doc, operation
from khtui.core.phrases import joined, phrase, to_builtins, to_json
from khtui.core.text import decode
from khtui.ledger.store import Ledger
from khtui.memory.folder import SKILL_FOLDERS, Memory
from khtui.memory.skills import discover
from khtui.pipeline.board import Board
from khtui.pipeline.definition import PipelineDefinition, parse_definition
from khtui.pipeline.gates import series_name
from khtui.pipeline.model import PackageReview
from khtui.pipeline.operations import checked
from khtui.series.outgoing.formatting import format_patch

PACKAGE_FORMAT = 1
MAX_PACKAGE_BYTES = 64 * 2**20
# zipfile raises RuntimeError for an encrypted member, or one packed by an unknown method.
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    RuntimeError,
    KeyError,
    ValueError,
    msgspec.DecodeError,
)
File = Annotated[str, doc("A zip file, by its full path.")]


class _Manifest(msgspec.Struct):
    format: int
    pipeline: dict[str, object]


@operation(Effect.WRITES, CLIENTS)
def pipeline_pack(
    call: Call,
    pipeline_id: str,
    to: File,
    run: Annotated[bool, doc("Add the finished tasks' patches and evidence.")] = False,
) -> str:
    """Pack a pipeline with its prompts and skills, without keys or machine paths."""
    definition = call.part(Board).pipeline(pipeline_id).definition
    manifest = _Manifest(PACKAGE_FORMAT, to_builtins(definition))
    files = {"pipeline.json": _portable(call, _pretty(manifest)), **dict(_skills(call, definition))}
    files |= dict(_finished_run(call, pipeline_id)) if run else {}
    with zipfile.ZipFile(path := _absolute(to), "x", zipfile.ZIP_DEFLATED) as package:
        for name, content in files.items():
            package.writestr(name, content)
    return str(path)


@operation(Effect.READS, CLIENTS)
def pipeline_review_package(call: Call, package: File) -> PackageReview:
    """Show what a person must approve before a package is imported."""
    return _Package(_absolute(package)).review()


@operation(Effect.WRITES, CLIENTS)
def pipeline_import(
    call: Call,
    package: File,
    approved: Annotated[str, doc("The digest of the review that a person approved.")] = "",
    id: Annotated[str, doc("Another id for it.")] = "",
    folder: Annotated[str, doc("Another work folder.")] = "",
) -> PipelineDefinition:
    """Define a pipeline from a package. Its commands and skills need a person's approval."""
    opened, memory, board = _Package(_absolute(package)), Memory(call), call.part(Board)
    review = opened.review()
    if review.needs_approval and (call.caller != Caller.PERSON or approved != review.digest):
        raise Refused("A person must approve this at a terminal:\n{0}", review.needs_approval)
    given = {name: value for name, value in {"id": id, "folder": folder}.items() if value}
    names = frozenset(name.partition("/")[0] for name in opened.skills)
    definition = checked(call, parse_definition(opened.fields | given), names)
    if definition.id in (pipeline.id for pipeline in board.pipelines()):
        raise KhtuiError(
            "There is a pipeline {0} already. Give this one another id.", definition.id
        )
    files = {f"{SKILL_FOLDERS[0]}/{name}": content for name, content in opened.skills.items()}
    for name, content in files.items():
        if memory.bytes_of(name) not in (None, content):
            raise KhtuiError("{0} exists and differs. Move it away first.", memory.root / name)
    for name, content in files.items():
        memory.write(name, content)
    board.define(definition)
    return definition


class _Package:
    def __init__(self, path: Path) -> None:
        if path.stat().st_size > MAX_PACKAGE_BYTES:
            raise KhtuiError("{0} is over the limit of 64 MiB.", path)
        content = path.read_bytes()
        self._digest = hashlib.sha256(content).hexdigest()
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as package:
                if sum(each.file_size for each in package.infolist()) > 4 * MAX_PACKAGE_BYTES:
                    raise KhtuiError("{0} unpacks to more than 256 MiB.", path)
                text = package.read("pipeline.json").decode("utf-8-sig")
                manifest = msgspec.json.decode(text, type=_Manifest)
                names = [n for n in package.namelist() if n.startswith("skills/") and n[-1] != "/"]
                self.skills = {name.removeprefix("skills/"): package.read(name) for name in names}
        except _UNREADABLE as error:
            raise KhtuiError("{0} is not a pipeline package: {1}", path, error) from None
        if manifest.format > PACKAGE_FORMAT:
            raise KhtuiError("{0} was packed by a newer khtui. Upgrade khtui.", path)
        if any(name[:1] == "/" or ".." in PurePosixPath(name).parts for name in self.skills):
            raise KhtuiError("{0} holds a file outside its own folders.", path)
        self.fields = manifest.pipeline

    def review(self) -> PackageReview:
        definition = parse_definition(self.fields)
        shown = [
            phrase("Command after {0}: {1}", g.after, g.command)
            for g in definition.gates
            if g.command
        ]
        shown += [
            phrase("Skill file {0}:\n{1}", name, decode(text)) for name, text in self.skills.items()
        ]
        return PackageReview(definition.id, self._digest, joined("\n", shown))


def _skills(call: Call, definition: PipelineDefinition) -> Iterator[tuple[str, bytes]]:
    """The files of the roles' skills, but for the shipped ones, which every khtui has."""
    known = discover(Memory(call))[0]
    for name in sorted({name for role in definition.roles.values() for name in role.skills}):
        if name not in known:
            raise KhtuiError("The skill {0} is gone, so it cannot be packed.", name)
        folder = known[name].file.parent
        for file in sorted(folder.rglob("*")) if not known[name].shipped else ():
            if file.is_file() and not file.is_symlink() and not call.hides(file.name):
                if b"\0" in (content := file.read_bytes()):
                    raise KhtuiError("{0} is not text, so it cannot be checked for keys.", file)
                yield f"skills/{name}/{file.relative_to(folder)}", _portable(call, content)


def _finished_run(call: Call, pipeline_id: str) -> Iterator[tuple[str, bytes]]:
    board = call.part(Board)
    for last in board.visits(pipeline_id, ["finished"]):
        call.cancel.check()
        name = series_name(last)
        if f"series:{name}" in last.artifacts:
            visits = board.route_of(last.task)
            entries = sorted({gate.entry for visit in visits for gate in visit.gates if gate.entry})
            evidence = {"route": visits, "ledger": list(map(call.part(Ledger).entry, entries))}
            yield f"run/{name}.json", _portable(call, _pretty(evidence))
            mails = format_patch(call, last.base, f"refs/heads/{name}")
            yield f"run/{name}.mbox", b"".join(mails.values())


def _pretty(value: object) -> bytes:
    return msgspec.json.format(to_json(value))


def _portable(call: Call, content: bytes) -> bytes:
    project, text = call.project, decode(content)
    places = {project.cache_dir: "CACHE", project.state_dir: "STATE", project.root: "."}
    for place, stand_in in (places | {Path(call.environ.get("HOME", "/")): "~"}).items():
        if place != Path("/"):
            text = text.replace(str(place), stand_in)
    return clean(call, text).encode()


def _absolute(name: str) -> Path:
    if not (path := Path(name).expanduser()).is_absolute():
        raise KhtuiError("Give the package's full path.")
    return path
