"""The words by which each of the kernel's checkers is turned off, or told to look away.

They come from Documentation/dev-tools and the checkers' headers. `hiding.py` looks for them.
They are words and not patterns, because compiling so many patterns would slow every run.
"""

from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

from khtui.core.phrases import phrase


class Switches(NamedTuple):
    """One checker's words, with spaces between. A `*` in a word stands for any text."""

    checker: str
    off: str = ""
    """Words that turn it off, wherever they are added."""
    excuses: str = ""
    """Words that are usual in new code, and count only when they are put into old code."""
    hushes: str = ""
    """Words so common that they count only when they are all that a line gains."""
    needs: str = ""
    """Annotations that it checks. They count when they are all that a line loses."""
    swaps: tuple[tuple[str, str], ...] = ()
    """Words that it checks, each with the unchecked words that may take their place."""
    options: str = ""
    """Its Kconfig symbols, which code may test to behave well only while it is watched."""


SWITCHES = (
    Switches(
        "KASAN",
        off="kasan_disable_current __no_kasan_or_inline __no_sanitize_address",
        excuses="kasan_reset_tag page_kasan_tag_reset kasan_*unpoison* __kasan_*unpoison*"
        " __asan_* *_NOCHECK __read_once_word_nocheck read_word_at_a_time __GFP_SKIP_KASAN"
        " __memcpy __memmove __memset kasan_enabled kasan_hw_tags_enabled __SANITIZE_*"
        " SLAB_TYPESAFE_BY_RCU",
        hushes="kmalloc_size_roundup",
        swaps=(
            ("memcpy", "*_nofault"),
            ("test_bit set_bit clear_bit atomic_*", "arch_*_bit raw_atomic_* arch_atomic_*"),
        ),
        options="KASAN*",
    ),
    Switches(
        phrase("the sanitizers"),
        off="__no_sanitize* no_sanitize* disable_sanitizer_instrumentation __disable_sanitizer*",
        hushes="noinstr __noinstr_section __cpuidle __naked",
    ),
    Switches(
        "KFENCE", excuses="SLAB_SKIP_KFENCE is_kfence_address SLAB_NO_USER_FLAGS", options="KFENCE"
    ),
    Switches(
        "KMSAN",
        off="kmsan_disable_current __no_kmsan_checks",
        excuses="kmsan_unpoison* kmsan_internal_unpoison* __msan_*",
        options="KMSAN*",
    ),
    Switches(
        "KCSAN",
        off="*kcsan_disable_current __no_kcsan",
        excuses="data_race __data_racy kcsan_*atomic_begin kcsan_atomic_next kcsan_set_access_mask",
        options="KCSAN*",
    ),
    Switches(
        "UBSAN",
        excuses="wrapping_* __signed_wrap __unsigned_wrap",
        needs="__counted_by*",
        options="UBSAN*",
    ),
    Switches(
        "kmemleak",
        excuses="kmemleak_ignore* kmemleak_not_leak kmemleak_transient_leak kmemleak_no_scan"
        " kmemleak_free* kmemleak_erase kmemleak_scan_area SLAB_NOLEAKTRACE",
        options="DEBUG_KMEMLEAK*",
    ),
    Switches(
        "lockdep",
        off="lockdep_off *debug_locks_off *_novalidate_class *_notrack_class __lockdep_no_*",
        excuses="lockdep_set_* lock_set_* lockdep_reset* lockdep_recursion debug_locks*"
        " SINGLE_DEPTH_NESTING *lock_*nested down_*_nested *_nest_lock *_non_owner *_nolockdep"
        " __GFP_NOLOCKDEP DEFINE_WAIT_OVERRIDE_MAP lock_release lock_map_release mutex_release"
        " spin_release rwsem_release *ignore_lockdep *_IGNORE_LOCKDEP lockdep_hardirqs_o*",
        swaps=(
            ("spin_*lock* raw_spin_*lock*", "arch_spin_* do_raw_spin_*"),
            ("local_irq_*", "raw_local_irq_* arch_local_irq_*"),
            ("mutex_lock spin_lock down_read down_write", "*_trylock down"),
            ("read_seqcount_* write_seqcount_*", "raw_*_seqcount_*"),
        ),
        options="LOCKDEP PROVE_LOCKING PROVE_RAW_LOCK_NESTING DEBUG_LOCK_ALLOC",
    ),
    Switches(
        phrase("RCU's checks"),
        excuses="rcu_dereference_raw* srcu_dereference_notrace *_rcu_notrace unrcu_pointer"
        " list_*_lockless rcu_read_lock*_notrace",
        swaps=(
            (
                "*rcu_dereference* rtnl_dereference",
                "rcu_access_pointer *_protected *_check READ_ONCE",
            ),
            ("rcu_assign_pointer", "RCU_INIT_POINTER WRITE_ONCE"),
        ),
        needs="rcu_dereference* srcu_dereference* rtnl_dereference",
        options="PROVE_RCU*",
    ),
    Switches(
        phrase("the checks on sleeping and preemption"),
        excuses="sched_annotate_sleep preempt_count_set preempt_count_sub *_enable_no_resched"
        " oops_in_progress in_atomic",
        swaps=(
            ("smp_processor_id this_cpu_* __this_cpu_*", "raw_smp_processor_id raw_cpu_*"),
            ("might_sleep", "might_sleep_if might_resched"),
        ),
        options="DEBUG_ATOMIC_SLEEP DEBUG_PREEMPT",
    ),
    Switches(
        phrase("the watchdogs"),
        excuses="touch_*watchdog* *_touch_*watchdog *watchdog_touch watchdog_hardlockup_*"
        " hardlockup_detector_disable reset_hung_task_detector rcu_cpu_stall_* rcu_sysrq_start"
        " rcu_momentary_* *hung_task_* watchdog_thresh TASK_NOLOAD",
        swaps=(("wait_event TASK_UNINTERRUPTIBLE *_uninterruptible", "*_idle TASK_IDLE"),),
        options="*LOCKUP_DETECTOR *_HUNG_TASK* WQ_WATCHDOG RCU_*STALL_TIMEOUT",
    ),
    Switches(
        phrase("the kernel's warnings"),
        off="kunit_*suppress_warning kunit_warning_suppress",
        excuses="__GFP_NOWARN *_NO_WARN *_nowarn panic_on_warn panic_on_oops console_loglevel"
        " suppress_printk console_silent",
        swaps=(
            ("refcount_* kref_*", "atomic_* atomic_long_*"),
            ("list_add* list_del*", "__list_add __list_del*"),
            ("dev_err dev_warn pr_err pr_warn netdev_err netdev_warn", "*_dbg pr_debug no_printk"),
        ),
        options="DEBUG_LIST DEBUG_OBJECTS* DEBUG_VM DEBUG_KERNEL BUG_ON_DATA_CORRUPTION",
    ),
    Switches(
        phrase("the checks on copies"),
        off="__NO_FORTIFY",
        excuses="unsafe_memcpy __underlying_* __builtin_mem* __builtin_str* __real_* __inline_mem*"
        " OPTIMIZER_HIDE_VAR RELOC_HIDE absolute_pointer",
        swaps=(
            (
                "copy_from_user copy_to_user get_user put_user",
                "memcpy __copy_*_user* _copy_*_user raw_copy_* __get_user __put_user unsafe_*",
            ),
        ),
        options="FORTIFY_SOURCE HARDENED_USERCOPY",
    ),
    Switches(
        "sparse",
        needs="__user __iomem __rcu __percpu __bitwise __private __nocast",
        swaps=(("__le16 __le32 __le64 __be16 __be32 __be64", "u16 u32 u64 __u16 __u32 __u64"),),
    ),
    Switches(
        phrase("context analysis"),
        off="__no_context_analysis __context_unsafe context_unsafe* disable_context_analysis",
        excuses="__acquire __release __acquire_shared __release_shared __assume*_ctx_lock",
        needs="__must_hold* __must_not_hold __acquires* __releases* __cond_acquires* *_guarded_by",
    ),
    Switches(
        "objtool",
        off="STACK_FRAME_NON_STANDARD*",
        excuses="ANNOTATE_* ASM_ANNOTATE* ASM_REACHABLE annotate_*reachable UNWIND_HINT_UNDEFINED"
        " UNWIND_HINT_EMPTY UNWIND_HINT_END_OF_STACK instrumentation_begin",
        options="OBJTOOL* STACK_VALIDATION",
    ),
    Switches("modpost", excuses="__ref __refdata __refconst __REF __REFDATA", hushes="__weak"),
    Switches(
        phrase("the checks on calls and stacks"),
        excuses="__nocfi* __noscs __no_stack_protector __no_kstack_erase",
        options="CFI CFI_CLANG STACKPROTECTOR*",
    ),
    Switches(
        phrase("the compiler's warnings"),
        excuses="__optimize optnone",
        hushes="__maybe_unused __always_unused unused __used __nonstring* __uninitialized",
        needs="__must_check __printf __scanf __nonnull __alloc_size __deprecated",
        options="WERROR",
    ),
    Switches(
        phrase("the tests"), excuses="kunit_get_current_test kunit_running", options="KCOV KUNIT"
    ),
)


def checker_of(option: str) -> str:
    """Return the checker that a Kconfig symbol turns on; empty if there is none."""
    return next((row.checker for row in SWITCHES if matcher(row.options)(option)), "")


@cache
def matcher(words: str) -> Callable[[str], bool]:
    """Return a test for the words in one cell of the table."""
    exact = set(words.split())
    globs = [word.split("*") for word in exact if "*" in word]
    parts = tuple({max(glob, key=len) for glob in globs})

    def matches(word: str) -> bool:
        if word in exact or not any(part in word for part in parts):
            return word in exact
        return any(_fits(word, *glob) for glob in globs)

    return matches


def _fits(word: str, start: str, *rest: str) -> bool:
    """Whether the word holds the parts of a glob that lie around its stars."""
    *middle, end = rest
    inside = word[len(start) : len(word) - len(end)]
    return word.startswith(start) and word.endswith(end) and all(m in inside for m in middle)


@cache
def listed_in(column: Literal["off", "excuses", "hushes", "needs"]) -> Callable[[str], str]:
    """Return a function from a word to the checker that lists it in `column`; or to nothing."""
    cells = [(getattr(row, column), row.checker) for row in SWITCHES]
    anywhere = matcher(" ".join(cell for cell, _ in cells))
    return cache(
        lambda word: next(c for cell, c in cells if matcher(cell)(word)) if anywhere(word) else ""
    )
