"""pyproject.toml declares exactly what the source imports."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp

from khtui.kernel.paths import language_of

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def test_each_import_is_declared_and_each_dependency_is_imported():
    graph = grimp.build_graph("khtui", include_external_packages=True, cache_dir=None)
    imported = {name for name in graph.modules if "." not in name} - sys.stdlib_module_names
    # A language's grammar is imported by its name.
    imported |= {f"tree_sitter_{language_of(each)}" for each in ("a.c", "a.cpp", "a.py")}
    providers = packages_distributions()
    used = {providers[name][0].lower() for name in imported - {"khtui"}}
    assert used == {re.match(r"[\w-]+", each)[0] for each in PROJECT["dependencies"]}
