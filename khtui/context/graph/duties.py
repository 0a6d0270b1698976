"""What an entry point is for, told by the interface through which the kernel reaches it."""

import re

OFFERS = "offers functions to other code"
SYSTEM_CALLS = "serves system calls"
ATTRIBUTES = "shows and sets attributes"
CALLBACKS = "answers other callbacks"
UNCALLED = "defines uncalled functions"
BY_NAME = {OFFERS: "offers", CALLBACKS: "is called back at", UNCALLED: "defines"}
"""Duties that say too little for a title, each with the verb to put before its functions."""

_BY_INTERFACE = (
    (r"(?i:pm_ops)|pm_(sleep_)?ptr|\.(runtime_)?(suspend|resume)", "suspends and resumes"),
    (r"_driver\.(probe|remove|shutdown|detect|disconnect)", "binds to devices"),
    (r"^(devm_add_action|drmm_add_action)", "binds to devices"),
    (r"^module_(init|exit)$|_initcall|^__setup$|^early_param$", "starts and stops"),
    (r"request_\w*irq|^irqaction\.", "handles interrupts"),
    (r"^netif_napi_add", "polls for packets"),
    (r"^\w*(INIT|DECLARE)_\w*WORK|timer_setup|_TIMER$|^kthread_|^tasklet_", "runs deferred work"),
    (r"^call_s?rcu|^task_work_add|^init_irq_work", "runs deferred work"),
    (r"^(file_operations|proc_ops|seq_operations)\.|^single_open", "serves files"),
    (r"ATTR|attribute\w*\.|\.(show|store)$", ATTRIBUTES),
    (r"^notifier_block\.|\.notifier_call$", "reacts to notifications"),
    (r"^KUNIT_CASE", "tests itself"),
    (r"^EXPORT_", OFFERS),
)


def prominence(duty: str) -> int:
    """How much a line of its code counts: a duty that has a plain name says the most."""
    return 0 if duty in (CALLBACKS, UNCALLED) else 1 if duty.startswith("implements ") else 4


def duty_of(interface: str) -> str:
    """The duty behind `type.member`, or a registering function or macro; "" if none is known."""
    known = (duty for pattern, duty in _BY_INTERFACE if re.search(pattern, interface))
    owner, dot, _ = interface.partition(".")
    return next(known, "") or (f"implements {owner}" if owner and dot else CALLBACKS * bool(dot))
