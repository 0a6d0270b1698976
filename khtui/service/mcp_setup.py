"""What another agent needs to work with khtui: its settings, and the contract."""

import json
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import tomlkit

_SERVE = [sys.executable, "-P", "-m", "khtui", "mcp"]
"""Not `khtui`: an editor does not start its agent with the shell's PATH."""
_CALL_SECONDS = 3600
"""A first build takes far longer than the minute that most agents allow."""
_CARRIED = (
    *("ARCH", "CROSS_COMPILE", "LLVM", "KOUT", "KBUILD_OUTPUT", "DISTCC_HOSTS"),
    *("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"),
)
"""What decides how khtui builds and where its files are. Agents give a server few variables."""
_EVIDENCE = """\
# khtui

These rules hold when you change a Linux kernel tree that has khtui's tools.

## Evidence
- Your word is not evidence. Before you call a change done, run `verify_and_record`: it builds
  and checks the change in a private checkout, runs the guards, and writes the ledger.
- Only the verdict `pass` is a pass. `incomplete` means that something was not checked: say so.
  A verdict holds for the tree that it names, and any later edit makes it stale.
- That a fix builds does not show that it works. Give `verify_and_record` a `trial` or `sweep`, and
  `require` `proved`. `more` has a guide to writing a trial.
- Answer a finding of `graph_guard` by fixing its cause. Only a person can waive one. Never
  bypass the commit hook, and never choose a `task_type` that the developer did not give.
- Never add Signed-off-by, Reviewed-by or any tag in a person's name. Never push or send mail.
  Queue a patch with `series_commit` only when the developer asks.
- Do not configure or build in the tree. Find code with `context_compile`, `code_definition` and
  `dependency_find_callers` before you read whole files.
- The tool `more` lists and runs khtui's other operations.
"""


def contract() -> str:
    """The rules for code are those of khtui's own agent."""
    sections = (files("khtui.agent") / "contract.md").read_text().split("\n## ")
    return "\n## ".join([_EVIDENCE, *(each for each in sections if each.startswith("Code\n"))])


def _claude(env: dict[str, str]) -> str:
    server = {"type": "stdio", "command": _SERVE[0], "args": _SERVE[1:], "env": env}
    return shlex.join(
        ["claude", "mcp", "add-json", "--scope", "local", "khtui", json.dumps(server)]
    )


def _codex(env: dict[str, str]) -> str:
    unset = [name for name in _CARRIED if name not in env]  # passed on if Codex has them
    server = {"command": _SERVE[0], "args": _SERVE[1:], "startup_timeout_sec": 30}
    server |= {"tool_timeout_sec": _CALL_SECONDS, "env_vars": unset, "env": env}
    return tomlkit.dumps({"mcp_servers": {"khtui": server}}).strip()


def _opencode(env: dict[str, str]) -> str:
    server = {"type": "local", "command": _SERVE, "environment": env}
    return json.dumps({"mcp": {"khtui": server | {"timeout": _CALL_SECONDS * 1000}}}, indent=2)


def _opencode_2(env: dict[str, str]) -> str:
    server = {"type": "local", "command": _SERVE, "environment": env}
    timeout = {"timeout": {"execution": _CALL_SECONDS * 1000}}
    return json.dumps({"mcp": {"servers": {"khtui": server | timeout}}}, indent=2)


def _cline(env: dict[str, str]) -> str:
    server = {"command": _SERVE[0], "args": _SERVE[1:], "env": env, "timeout": _CALL_SECONDS}
    return json.dumps({"mcpServers": {"khtui": server}}, indent=2)


def _deepseek_harness(env: dict[str, str]) -> str:
    config = {"serverName": "khtui", "transport": "stdio", "command": _SERVE[0], "args": _SERVE[1:]}
    fields = config | {"env": env, "toolCallTimeoutMs": _CALL_SECONDS * 1000}
    lines = ["- insert:", "    - id: mcp-khtui", "      name: '@deepseek-ai/dsh-mcp-client'"]
    values = (f"        {name}: {json.dumps(value)}" for name, value in fields.items())
    return "\n".join([*lines, "      config:", *values])  # a JSON value is YAML too


@dataclass(frozen=True)
class Agent:
    settings: Callable[[dict[str, str]], str]
    place: str
    rules_file: str
    starts_in_tree: bool = True
    """Whether it starts a server in the folder that it works in."""


AGENTS = {
    "claude-code": Agent(_claude, "Run this in the tree", "~/.claude/CLAUDE.md"),
    "codex": Agent(_codex, "Add this to ~/.codex/config.toml", "~/.codex/AGENTS.md"),
    "opencode": Agent(
        _opencode,
        "Merge this into ~/.config/opencode/opencode.json",
        "~/.config/opencode/AGENTS.md",
    ),
    "opencode2": Agent(
        _opencode_2,
        "Merge this into ~/.config/opencode/opencode.json",
        "~/.config/opencode/AGENTS.md",
    ),
    "cline": Agent(
        _cline,
        "Merge this into cline_mcp_settings.json (MCP Servers > Configure)",
        "~/Documents/Cline/Rules/khtui.md",
        starts_in_tree=False,
    ),
    "deepseek-harness": Agent(
        _deepseek_harness,
        "Add this to ~/.dsh/profiles/PROFILE/cordis.patch.yml",
        "~/.dsh/AGENTS.md",
        starts_in_tree=False,
    ),
}


def steps(name: str, root: Callable[[], Path], environ: Mapping[str, str]) -> dict[str, str]:
    agent = AGENTS[name]
    env = {variable: environ[variable] for variable in _CARRIED if environ.get(variable)}
    if not agent.starts_in_tree:
        env["KERNEL_SRC"] = str(root())
    folder = agent.rules_file.rpartition("/")[0]
    return {
        "place": agent.place,
        "settings": agent.settings(env),
        "contract": f"mkdir -p {folder} && khtui mcp contract >> {agent.rules_file}",
        "hook": "khtui hook install",
    }
