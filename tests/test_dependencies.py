"""pyproject.toml declares exactly what the source imports."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp

from khtui.kernel.paths import language_of

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def names(requirements):
    return {re.match(r"[\w-]+", each)[0] for each in requirements}


def test_each_import_is_declared_and_each_dependency_is_imported():
    graph = grimp.build_graph("khtui", include_external_packages=True, cache_dir=None)
    imported = {name for name in graph.modules if "." not in name} - sys.stdlib_module_names
    # A language's grammar is imported by its name.
    imported |= {f"tree_sitter_{language_of(each)}" for each in ("a.c", "a.cpp", "a.py", "a.rs")}
    providers = packages_distributions()
    used = {providers[name][0].lower() for name in imported - {"khtui"}}
    assert used - names(PROJECT["optional-dependencies"]["checkers"]) == names(
        PROJECT["dependencies"]
    )
    for library in ("dtschema", "sphinx"):  # khtui itself must run without them
        importers = graph.find_modules_that_directly_import(library)
        assert all(each.startswith("khtui.verify.checkers.drivers.") for each in importers)
        assert not any(map(graph.find_modules_that_directly_import, importers))
