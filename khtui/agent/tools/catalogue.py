"""Which operations can be a model's tools, and which of them it is offered unasked."""

import importlib

from khtui.core.call import Caller
from khtui.core.operations import REGISTRY, Operation

BASIC_TOOLS = ("read_file", "search", "edit_file", "write_file", "shell", "verify", "read_output")
USUAL_TOOLS = (
    *BASIC_TOOLS,
    *("code_definition", "dependency_find_callers", "context_request", "history"),
    *("update_plan", "scout", "deep_plan"),
)
FURTHER_CODE_TOOLS = ("code_references", "dependency_find_callees", "dependency_extract_interface")
"""Described to a reader, a role or a skill that needs them. A call works without that."""
READING_TOOLS = (
    *("read_file", "search", "code_definition", "dependency_find_callers"),
    *FURTHER_CODE_TOOLS,
)
MEMORY_TOOLS = ("memory_read", "memory_write")

_MODULES = (
    "khtui.agent.tools.files",
    "khtui.agent.tools.editing",
    "khtui.agent.tools.search",
    "khtui.agent.tools.shell",
    "khtui.agent.tools.verification",
    "khtui.agent.tools.thinking",
    "khtui.agent.tools.history",
    "khtui.code.operations",
    "khtui.context.compiler.operations",
    "khtui.agent.memory.tools",
    "khtui.agent.skills.loading",
    "khtui.agent.skills.tdd",
    "khtui.agent.skills.extraction",
    "khtui.agent.skills.firewall",
    "khtui.context.graph.operations",
    "khtui.memory.operations",
    "khtui.patches.operations",
    "khtui.patches.mail.operations",
    "khtui.verify.operations",
)


def model_tools(*names: str) -> dict[str, Operation]:
    """Those of `names` that a model may call: nothing can bring it a person's operations."""
    for module in _MODULES:
        if any(name not in REGISTRY for name in names):
            importlib.import_module(module)
    known = (REGISTRY[name] for name in names if name in REGISTRY)
    return {tool.name: tool for tool in known if Caller.MODEL in tool.callers}
