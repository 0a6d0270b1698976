"""The manual against the tree."""

import re
from pathlib import Path

TOP = Path(__file__).parent.parent


def test_the_architecture_names_each_package_and_no_other():
    table = (
        (TOP / "docs/architecture.md").read_text().partition("## Packages")[2].partition("##")[0]
    )
    named = set()
    for top, folders in re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|$", table, re.MULTILINE):
        named |= {top, *(f"{top}/{each}" for each in re.findall(r"`([\w/]+)`", folders))}
    packages = (TOP / "khtui").glob("*/**/__init__.py")
    assert named == {str(each.parent.relative_to(TOP / "khtui")) for each in packages}


def test_every_link_leads_somewhere():
    pages = [*TOP.glob("*.md"), *TOP.glob("docs/*.md")]
    links = [
        (page, target)
        for page in pages
        for target in re.findall(r"\]\((?!\w+:)([\w./-]+)", page.read_text())
    ]
    assert len(links) > 50
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []


def test_every_anchor_is_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    links = [
        (page.parent / (target or page.name), anchor)
        for page in [*TOP.glob("*.md"), *TOP.glob("docs/*.md")]
        for target, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text())
    ]
    assert len(links) > 50
    assert [(page.name, anchor) for page, anchor in links if anchor not in anchors(page)] == []
