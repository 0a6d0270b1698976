"""Which operations can be a model's tools, and which of them it is offered unasked."""

from khtui.core.call import Caller
from khtui.core.operations import AnyOperation, operations

BASIC_TOOLS = ("read_file", "search", "edit_file", "write_file", "shell", "verify", "read_output")
USUAL_TOOLS = (
    *BASIC_TOOLS,
    *("code_definition", "dependency_find_callers", "context_request", "history"),
    *("explore", "update_plan", "scout", "deep_plan"),
)
FURTHER_CODE_TOOLS = ("code_references", "dependency_find_callees", "dependency_extract_interface")
"""Described to a reader, a role or a skill that needs them. A call works without that."""
READING_TOOLS = (
    *("read_file", "search", "code_definition", "dependency_find_callers"),
    *FURTHER_CODE_TOOLS,
)
MEMORY_TOOLS = ("memory_read", "memory_write")


def model_tools(*names: str) -> dict[str, AnyOperation]:
    """Those of `names` that a model may call: nothing can bring it a person's operations."""
    known = operations(*names) if names else {}
    return {n: known[n] for n in names if n in known and Caller.MODEL in known[n].callers}
