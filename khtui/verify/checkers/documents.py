"""Documents (L3): Sphinx on the touched pages, references to files, and the ABI's descriptions."""

import posixpath
import re
from pathlib import Path

from khtui.core.phrases import phrase
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import DRIVERS, Checker, Sampled, beside, first_in
from khtui.verify.checkers.without_git import run_as_in_git
from khtui.verify.host.base_scripts import kernel_doc_path
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.host.tools import Tool, identify, with_judges_of_base
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Examine, Reading

_TOP, _ABI = "Documentation/", "Documentation/ABI/"
_SPHINXS_OWN = ("Documentation/conf.py", "Documentation/sphinx/*.py", "tools/lib/python/*/*.py")
_REFERENCES = ("tools/docs/documentation-file-ref-check", "scripts/documentation-file-ref-check")
_GET_ABI = ("tools/docs/get_abi.py", "scripts/get_abi.py", "scripts/get_abi.pl")
_LABEL = re.compile(r"(?m)^\.\. +_`?([^:`]+)`?:\s*$")
_SAID = re.compile(r"^(\S+?)(?::(\d*))?:+ (WARNING|ERROR|CRITICAL|SEVERE): (.*)", re.M)
_UNPLACED = re.compile(r"^(WARNING|ERROR|CRITICAL): (.*)", re.M)
_MOST_REFERRERS = 20


def _is_a_page(path: str) -> bool:
    return path.startswith(_TOP) and path.endswith(".rst") and not path.startswith(_ABI)


def _changed_pages(survey: Survey) -> list[str]:
    return [
        path for path, file in survey.files.items() if _is_a_page(path) or _is_a_page(file.old_path)
    ]


def _pages(survey: Survey) -> Sampled:
    """The changed ones, those that may need what they lost, and those that they stopped listing."""
    own = [path for path in _changed_pages(survey) if _is_a_page(path) and survey.files[path].after]
    lost, unlisted = [], set()
    for file in (survey.files[path] for path in _changed_pages(survey)):
        labels = set(_LABEL.findall(file.old_text)) - set(_LABEL.findall(file.new_text))
        lost += [rf"[`<]{re.escape(label)}[`>]" for label in labels]
        if file.removed:  # each heading is a label too
            lost.append(rf"[`<]{re.escape(file.old_path.removeprefix(_TOP).removesuffix('.rst'))}:")
        if file.before and not file.is_edited:
            folder, _, name = file.old_path.removesuffix(".rst").rpartition("/")
            name = f"{posixpath.basename(folder)}/index" if name == "index" else name
            lost.append(rf"(^\s+|[/<`]|:: ){re.escape(name)}(\.rst)?([>`]|\s*$)")
        for line in set(file.old_text.split("\n")) - set(file.new_text.split("\n")):
            name = line.strip().rpartition("<")[2].rstrip(">").removesuffix(".rst")
            unlisted.add(posixpath.normpath(f"{posixpath.dirname(file.old_path)}/{name}.rst"))
    gone = (f.old_path for f in survey.files.values() if f.before and not f.is_edited)
    lost += [rf"::.*\b{re.escape(posixpath.basename(path))}\s*$" for path in gone]  # as of a figure
    referrers = survey.search(["-il", "-g*.rst"], "|".join(lost), ["Documentation"]) if lost else []
    others = {path for path in (*referrers, *unlisted) if _is_a_page(path) and survey.text(path)}
    kind = phrase("other pages that may refer to what the change removes")
    return beside(own, others, _MOST_REFERRERS, "Sphinx", kind)


def _read_pages(bench: Bench, step: Examine) -> dict[str, Reading]:
    kernel_doc, sphinx = kernel_doc_path(bench.git, bench.base), Tool(bench, "sphinx-build")
    names = {path: path.removeprefix(_TOP).removesuffix(".rst") for path in step.paths}
    tree = with_judges_of_base(bench, step.tree, kernel_doc, *_SPHINXS_OWN)
    with bench.checkout.showing(tree) as source:
        command: list[str | Path] = [
            sphinx.python,
            "-B",
            DRIVERS / "read_pages.py",
            kernel_doc,
            *names.values(),
        ]
        done = sphinx.run(command, source, [DRIVERS])
    output = done.output.replace(f"{source}/", "")
    bench.call.log(output)
    if done.status:
        raise Trouble("Sphinx broke off: {0}", output.strip().split("\n")[-1])
    readings = {path: Reading(f"khtui: read {name}\n" in output) for path, name in names.items()}
    for place, line, kind, message in _SAID.findall(output):
        path, message = posixpath.normpath(place), re.sub(r" \[[\w.]+\]$", "", message)
        finding = Finding("L3", "sphinx", path, int(line or 0), f"{kind.lower()}: {message}")
        # What a page takes in, such as a header's comments, is named by its own file.
        if path in readings or not (_is_a_page(path) or path.startswith(_ABI)):
            for page in [path] if path in readings else _taking_in(bench, step, path):
                readings[page].findings.append(finding)
    for name, said in re.findall(r"(?s)khtui: reading (\S+)\n(.*?)khtui: ", output):
        for kind, message in (
            _UNPLACED.findall(said) if (path := f"{_TOP}{name}.rst") in names else ()
        ):
            readings[path].findings.append(
                Finding("L3", "sphinx", path, 0, f"{kind.lower()}: {message}")
            )
    return readings


def _taking_in(bench: Bench, step: Examine, path: str) -> list[str]:
    name = posixpath.basename(path).encode()
    return [page for page in step.paths if name in (bench.git.read_at(step.tree, page) or b"")]


def _referring(survey: Survey) -> list[str]:
    """The files that newly name a document, and those that name one which is gone."""

    def named(text: str) -> set[str]:
        return set(re.findall(r"Documentation/[\w/.,+*-]*\w", text))

    own = [f.path for f in survey.present("") if named(f.new_text) - named(f.old_text)]
    gone = [f.old_path for f in survey.files.values() if f.before and not f.is_edited]
    pattern = "|".join(re.escape(path) for path in gone if path.startswith(_TOP))
    return sorted({*own, *(survey.search(["-l", "--max-filesize=2M"], pattern) if pattern else ())})


def _read_references(bench: Bench, step: Examine) -> dict[str, Reading]:
    script = first_in(bench, _REFERENCES)
    output = run_as_in_git(bench, step.tree, ["perl", bench.scripts / script], step.paths)
    readings = {path: Reading(True) for path in step.paths}
    for path, _, name in (line.partition(": ") for line in output.split("\n")):
        if path in readings and not name.startswith(":doc:"):  # Sphinx judges those
            text = (bench.git.read_at(step.tree, path) or b"").decode(errors="replace")
            line = text.partition(name)[0].count("\n") + 1 if name in text else 0
            readings[path].findings.append(
                Finding("L3", "doc-refs", path, line, f"there is no {name}")
            )
    return readings


def _abi_files(survey: Survey) -> list[str]:
    return [path for path in survey.files if path.startswith(_ABI)]


def _read_abi(bench: Bench, step: Examine) -> dict[str, Reading]:
    script = first_in(bench, _GET_ABI)
    with bench.checkout.showing(step.tree) as source:
        runner = "perl" if script.endswith(".pl") else "python3"
        command: list[str | Path] = [
            runner,
            bench.scripts / script,
            "--dir",
            _ABI.rstrip("/"),
            "validate",
        ]
        done = bench.run(command, source, [bench.scripts], env={"PYTHONUTF8": "1"})
    bench.call.log(done.output)
    if done.status:
        raise Trouble("{0} failed: {1}", script, last_words(done.output))
    readings = {path: Reading(True) for path in step.paths}
    for said in re.split(r"\n(?=\S)", done.output):
        for place, line in re.findall(r"(ABI/[^\s:#;]+)[:#](\d+)", said):
            if (path := _TOP + place) in readings:
                message = " ".join(
                    re.sub(r"(?:file )?\S*ABI/[^\s:#;]+[:#]\d+[:;]?", "", said).split()
                )
                readings[path].findings.append(Finding("L3", "get_abi", path, int(line), message))
    return readings


SPHINX = Checker(
    Cell("L3", "sphinx"),
    _pages,
    _read_pages,
    lambda bench: identify(bench, "sphinx-build"),
    {"Documentation/khtui-fault.rst": ":orphan:\n\nSee :ref:`khtui_nowhere`.\n"},
    answers_for=_changed_pages,
    is_optional=True,
)
REFERENCES = Checker(
    Cell("L3", "doc-refs"),
    _referring,
    _read_references,
    lambda bench: bench.used_from_tree("doc-refs", first_in(bench, _REFERENCES)),
    {"lib/khtui_fault.c": "/* See Documentation/khtui/nowhere.rst */\n"},
)
ABI = Checker(
    Cell("L3", "get_abi"),
    lambda survey: [path for path in _abi_files(survey) if survey.files[path].after],
    _read_abi,
    lambda bench: bench.used_from_tree("get_abi", first_in(bench, _GET_ABI)),
    {f"{_ABI}testing/khtui-fault": "What:\t\t/sys/khtui\nWhere:\t\t/sys/khtui2\n"},
    answers_for=_abi_files,
)
