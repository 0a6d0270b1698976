"""Have Sphinx read and resolve some pages of the kernel's documents, and no others: PAGE…

It runs at the top of the tree. Each page that it gets through is announced.
"""

import gc
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.util import console, logging
from sphinx.util.docutils import docutils_namespace, patch_docutils

TOP = Path.cwd()
DOCUMENTS = TOP / "Documentation"
logger = logging.getLogger(__name__)


@cache
def texts() -> dict[str, str]:
    files = DOCUMENTS.rglob("*.rst")
    return {str(f.relative_to(DOCUMENTS))[:-4]: f.read_text(errors="replace") for f in files}


def defining(label: str) -> list[str]:
    """The pages that may define a label, itself or as `page:Heading`."""
    written = re.compile(rf"\.\. +_`?{re.escape(label)}`?:", re.I)
    page = label.partition(":")[0]
    named = [name for name in texts() if name.lower() == page]
    return named + [
        name for name, text in texts().items() if ".. _" in text and written.search(text)
    ]


def listing(page: str) -> Iterator[str]:
    """The pages that may list or include this one, the nearest first."""
    own = Path(page)
    if own.name != "index":
        yield str(own.with_name("index"))  # most often so, which saves reading every page
    word = own.parent.name if own.name == "index" else own.name
    found = (
        name
        for name, text in texts().items()
        if ("toctree::" in text or "include::" in text) and name != page
        if word in text or (":glob:" in text and own.is_relative_to(Path(name).parent))
    )
    yield from sorted(found, key=lambda n: (-len(os.path.commonpath([n, page])), "index" not in n))


def unbuilt_page(_app: Any, env: Any, node: Any, text: Any) -> Any:
    target = Path("/", node.get("refdoc", "")).parent / node["reftarget"]
    is_there = node["reftype"] == "doc" and os.path.normpath(target).lstrip("/") in env.found_docs
    return text if is_there else None


def check(app: Any, pages: list[str]) -> None:
    env, done = app.env, set[str]()

    def read(page: str) -> None:
        if page not in done and page in env.found_docs:
            done.add(page)
            print(f"khtui: reading {page}", flush=True)
            app.builder.read_doc(page)
            print("khtui: so far", flush=True)

    def is_listed(page: str, other: str) -> bool:
        read(other)
        return page in (*env.toctree_includes.get(other, ()), *env.included.get(other, ()))

    app.connect("missing-reference", unbuilt_page)
    env.find_files(app.config, app.builder)
    app.emit("env-before-read-docs", env, list(pages))
    for page in pages:
        text = (DOCUMENTS / f"{page}.rst").read_text(errors="replace")
        wanted = re.findall(r":ref:`(?:[^`]*<)?([^`<>]+)>?`", text)
        # Those first, so that a label which is defined twice is this page's fault.
        for label in {*wanted, *re.findall(r"(?m)^\.\. +_([^:`]+):\s*$", text)}:
            for other in set(defining(" ".join(label.lower().split()))) - {*pages}:
                read(other)
    for page in pages:
        read(page)
    for page in pages:
        if page in done:
            env.apply_post_transforms(env.get_doctree(page), page)
            is_alone = "orphan" not in env.metadata[page] and page != "index"
            if is_alone and not any(is_listed(page, other) for other in listing(page)):
                logger.warning("no index lists this page", location=page)
            elif env.files_to_rebuild.get(page) and not env.tocs[page].children:
                logger.warning("an index lists this page, which has no title", location=page)
        print(f"khtui: read {page}", flush=True)


def main() -> None:
    gc.disable()  # the process is short
    console.nocolor()
    kernel_doc, *pages = sys.argv[1:]
    settings = {"kerneldoc_srctree": str(TOP), "kerneldoc_bin": str(TOP / kernel_doc)}
    os.environ |= {"srctree": str(TOP), "SPHINX_IMGMATH": "no"}
    with tempfile.TemporaryDirectory() as out, patch_docutils(str(DOCUMENTS)), docutils_namespace():
        os.environ["BUILDDIR"] = out
        folders = (str(DOCUMENTS), str(DOCUMENTS), out, f"{out}/doctrees")
        check(Sphinx(*folders, "dummy", settings, status=None, warning=sys.stdout), pages)


if __name__ == "__main__":
    main()
