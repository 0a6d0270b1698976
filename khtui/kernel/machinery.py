"""Telling the functions that may hold a bug from those that every such report passes through."""

import re
from collections.abc import Sequence

from khtui.kernel.frames import Site


def _names(*lines: str) -> re.Pattern[str]:
    """Compile patterns, given with spaces between them, into one that matches any."""
    return re.compile(rf"_*(?:{'|'.join(' '.join(lines).split())})(?:_noprof)?")


# All that these call is a part of reporting too.
_REPORTS = _names(
    r"dump_(?:stack|backtrace)\w* show_(?:stack|regs|trace)\w* v?panic warn(?:_slowpath\w*)? die",
    r"(?:report|handle|fixup)_bug print_(?:report|address\w*|\w+_bug\w*)",
    r"ubsan_\w+ kfence_report_error msan_warning\w* nmi_(?:trigger_cpumask|cpu)_backtrace",
    r"(?:\w+::)?rust_begin_unwind core::panicking::.* stack_trace_save\w* save_stack\w*",
    r"(?:k[acm]|a)san_report\w* spin_bug rcu_dump_cpu_stacks watchdog_timer_fn",
)
_CHECKS = _names(
    r"(?:k[acm]|a|m|t|hwa)san_\w+ kfence_\w+ sanitizer_\w+ instrument_\w+ die_\w+",
    r"(?:khtui_)?kmemleak_\w+",
    r"check_(?:memory_region\w*|noncircular|prevs?_add|deadlock|usage\w*|irq_usage|wait_context)",
    r"check_(?:region_inline|preemption_disabled|heap_object|object_size|slab_\w+|panic_on_warn)",
    r"might_(?:sleep|resched|fault|alloc) (?:un)?poison_(?:slab|kmalloc)\w* schedule_(?:de)?bug",
    r"lock_(?:acquire|release|is_held)\w* (?:debug_)?lockdep_\w+ validate_chain valid_state",
    r"mark_(?:lock\w*|usage|held_locks) register_lock_class (?:assign_lock|look_up_lock)_\w+",
    r"trace_(?:hard|soft)irqs_\w+ rcu_(?:is_watching|read_lock\w*_held\w*) write_comp_data",
    r"debug_(?:object\w*|print_object|check_no_\w+|smp_processor_id|show_all_locks)",
    r"list_\w+_valid\w* fortify_(?:panic|report) usercopy_abort this_cpu_preempt_check",
    r"stack_chk_fail rust_helper_BUG core::(?:option|result)::\w+_failed set_track warn_alloc",
)
_ENTERS = _names(
    r"(?:asm_)?(?:exc|sysvec)_\w+ page_fault_oops entry_SYS\w+ (?:x64|ia32)_sys_call",
    r"do_(?:fast_|el0_)?(?:syscall|svc)\w* invoke_syscall system_call\w* ret_(?:from|fast)_\w+",
    r"el[01]\w?_\w+ do_(?:error_)?trap\w* (?:do_)?invalid_op handle_exception pgm_check_handler",
    r"do_(?:kernel_fault|tag_check_fault|mem_abort) program_check_\w+ bug_handler",
    r"(?:und|dabt|irq)_svc retint_\w+ irqentry_\w+ x86_indirect_thunk_\w+",
)
# Services that complain about, or wait on behalf of, their caller.
_SERVES = _names(
    r"switch_to context_switch (?:io_|preempt_)?schedule(?:_(?:timeout|preempt|common|irq)\w*)?",
    r"schedule_loop (?:do_)?wait_for_(?:common|completion)\w* (?:rt_)?mutex_(?:slow|un)?lock\w*",
    r"(?:call_)?rwsem_\w+ (?:down|up)(?:_(?:read|write|common)\w*)? osq_lock",
    r"(?:do_)?(?:raw_)?(?:spin|read|write)_(?:un|try)?lock\w* (?:native_|pv_)*queued_\w+_slowpath",
    r"(?:do_)?k[vz]?[mzcr]e?alloc(?:_(?:node|cache|trace|array|track_caller|large|order))*",
    r"kv?free kmem_cache_(?:z?alloc|free)\w* slab_(?:\w+_hook|alloc\w*|free\w*) kmemdup kstrn?dup",
    r"alloc_(?:frozen_)?pages\w* refcount_(?:inc|dec|add|sub|warn)\w* v?printk(?:_\w+)?",
    r"mem(?:cpy|set|move|cmp)(?:_(?:orig|erms))? str(?:n?len|n?cmp|[nls]?cpy|n?str|n?chr)",
    r"copy_(?:to|from)_(?:user|iter)",
)
_RUNS_THREADS = _names(r"kthread worker_thread process_(?:one_work|scheduled_works)")
_TIMER_INTERRUPT = _names(
    r"(?:asm_sysvec_)?apic_timer_interrupt el1h?_(?:64_)?irq irq_svc decrementer_common\w*",
    r"ext_int_handler do_irq ret_from_exception",
)


def is_machinery(function: str) -> bool:
    return any(names.fullmatch(function) for names in (_REPORTS, _CHECKS, _ENTERS, _SERVES))


def is_service(function: str) -> bool:
    return bool(_SERVES.fullmatch(function))


def runs_threads(function: str) -> bool:
    return bool(_RUNS_THREADS.fullmatch(function))


def mark_machinery(stack: Sequence[Site], blamed: int, is_stall: bool) -> None:
    """Mark the sites that only report. The first `blamed` are from the heading and registers."""
    names = [site.function for site in stack]
    reporting = max((at for at, name in enumerate(names) if _REPORTS.fullmatch(name)), default=-1)
    # A stall is noticed from the timer's interrupt, and the culprit is what that interrupted.
    if is_stall and reporting >= 0:
        entries = (at for at, name in enumerate(names) if _TIMER_INTERRUPT.fullmatch(name))
        reporting = max(reporting, next(entries, 0))
    for at, site in enumerate(stack):
        site.machinery = blamed <= at <= reporting or is_machinery(site.function)
