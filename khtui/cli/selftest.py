"""`khtui --self-test`: each feature's check, in process, with git as the only program."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from khtui.cli.common import FAILED, PASSED, show
from khtui.core.call import Call, Caller
from khtui.core.errors import explain
from khtui.core.location import find_git
from khtui.demo.story import create_project
from khtui.settings.schema import Settings
from khtui.workspace import Workspace

CHECKS = (
    "khtui.demo.selfcheck:check_loop",
    "khtui.demo.selfcheck:check_edits",
    "khtui.demo.selfcheck:check_policy",
    "khtui.demo.selfcheck:check_evidence",
    "khtui.demo.selfcheck:check_trial",
    "khtui.demo.selfcheck:check_proposal",
    "khtui.demo.selfcheck:check_firewall",
    "khtui.kernel.selfcheck:check",
    "khtui.code.selfcheck:check",
    "khtui.verify.selfcheck:check",
    "khtui.verify.selfcheck:check_whole_patch",
    "khtui.context.graph.selfcheck:check",
    "khtui.context.compiler.selfcheck:check",
    "khtui.series.selfcheck:check",
    "khtui.reports.selfcheck:check",
    "khtui.ledger.bisecting.selfcheck:check",
    "khtui.series.selfcheck:check_export",
    "khtui.review.selfcheck:check",
    "khtui.backport.selfcheck:check",
    "khtui.memory.selfcheck:check",
    "khtui.pipeline.selfcheck:check",
    "khtui.storage.selfcheck:check",
    "khtui.demo.selfcheck:check_probe",
    "khtui.service.mcp_check:check",
    "khtui.tui.selfcheck:check",
)


def self_test() -> int:
    git = find_git()
    with tempfile.TemporaryDirectory(prefix="khtui-test-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "bin").mkdir()
        (folder / "bin" / "git").symlink_to(git)
        os.environ.clear()
        os.environ.update(HOME=name, PATH=str(folder / "bin"), KH_SANDBOX="false")
        failures = sum(not _passes(check, folder / f"tree{n}") for n, check in enumerate(CHECKS))
    show(f"{len(CHECKS) - failures} passed, {failures} failed")
    return FAILED if failures else PASSED


def _passes(where: str, root: Path) -> bool:
    title = where
    try:
        check: Callable[[Call], None] = resolve_name(where)
        title = check.__doc__ or where
        with Workspace(create_project(root)) as workspace:
            check(Call(workspace.project, Caller.PERSON, Settings(sandbox=False), dict(os.environ)))
    except Exception as error:
        show(f"FAIL {title}: {explain(error)}")
        return False
    show(f"ok   {title}")
    return True
