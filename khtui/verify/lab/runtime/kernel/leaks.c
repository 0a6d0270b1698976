// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Memory that a wrapped call allocated and nothing freed. Unlike kmemleak, this also finds what
 * the kernel still points to, such as a workqueue or a handler that was left registered.
 */
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/hash.h>
#include <linux/kmemleak.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>
#include "lab.h"

#define TABLE_BITS 14
#define TABLE_SIZE (1 << TABLE_BITS)
#define PROBES 32
#define SETTLING_ROUNDS 3
#define KNOWN_LEAKS 3

void khtui_kmemleak_alloc(const void *pointer, size_t size, int references, gfp_t flags);
void khtui_kmemleak_free(const void *pointer);
void khtui_kmemleak_ignore(const void *pointer);
bool khtui_kmemleak_scan(void);

/* Addresses are inverted, or kmemleak would take this table for a reference. */
static unsigned long addresses[TABLE_SIZE];
static u16 sites[TABLE_SIZE];
static atomic_t survivors;
static bool tracking;

/* Swaps the first slot near `pointer` that holds `old`; -1 if there is none. */
static int swap_slot(const void *pointer, unsigned long old, unsigned long new)
{
	int first = hash_ptr(pointer, TABLE_BITS), i;

	for (i = 0; i < PROBES; i++) {
		int slot = (first + i) % TABLE_SIZE;

		if (addresses[slot] == old && cmpxchg(&addresses[slot], old, new) == old)
			return slot;
	}
	return -1;
}

static void forget(const void *pointer)
{
	khtui_note_free();
	if (atomic_read(&survivors) && swap_slot(pointer, ~(unsigned long)pointer, 0) >= 0)
		atomic_dec(&survivors);
}

void kmemleak_alloc(const void *pointer, size_t size, int references, gfp_t flags)
{
	bool is_pooled = size == sizeof(struct vmap_area); /* vfree() keeps these for later */
	int site = ZERO_OR_NULL_PTR(pointer) || is_pooled ? 0 : khtui_note_allocation(), slot;

	khtui_kmemleak_alloc(pointer, size, references, flags);
	if (site && tracking && (slot = swap_slot(pointer, 0, ~(unsigned long)pointer)) >= 0) {
		sites[slot] = site;
		atomic_inc(&survivors);
	}
}
EXPORT_SYMBOL_GPL(kmemleak_alloc);

void kmemleak_free(const void *pointer)
{
	forget(pointer);
	khtui_kmemleak_free(pointer);
}
EXPORT_SYMBOL_GPL(kmemleak_free);

/* kfree_rcu() says this of what it will free later. */
void kmemleak_ignore(const void *pointer)
{
	forget(pointer);
	khtui_kmemleak_ignore(pointer);
}
EXPORT_SYMBOL(kmemleak_ignore);

void khtui_track(bool on)
{
	tracking = on;
}

static void let_deferred_frees_run(void)
{
	flush_delayed_fput();
	rcu_barrier();
	vm_unmap_aliases();
	msleep(10);
}

int khtui_tell_survivors(void)
{
	static DECLARE_BITMAP(told, MOST_SITES);
	int round, slot, count;

	for (round = 0; round < SETTLING_ROUNDS && atomic_read(&survivors); round++)
		let_deferred_frees_run();
	count = atomic_xchg(&survivors, 0);
	bitmap_zero(told, MOST_SITES);
	for (slot = 0; count && slot < TABLE_SIZE; slot++)
		if (xchg(&addresses[slot], 0) && !__test_and_set_bit(sites[slot], told))
			tell("left memory %d", sites[slot]);
	return count;
}

/* Several, since a stale copy of an address may hide one. */
void khtui_known_leak(void)
{
	int i;

	for (i = 0; i < KNOWN_LEAKS; i++)
		memzero_explicit(kmalloc(64, GFP_KERNEL | __GFP_NOFAIL), 64);
}

/* Returns false if kmemleak has turned itself off. */
bool khtui_scan_for_leaks(void)
{
	bool scanned;

	let_deferred_frees_run();
	lockdep_off(); /* it would spend most of the time on each object's lock */
	scanned = khtui_kmemleak_scan();
	lockdep_on();
	return scanned;
}
