"""Finding, hashing and ranking every word of many files at once.

The kernel has 130 million words, so nothing here loops over them in Python. Ranking reads the
shape of a line, not its grammar; where in doubt it ranks high, which only costs a needless parse.
"""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from khtui.code.index.segments import (
    CALLED,
    FILE_SHIFT,
    HASH_SHIFT,
    HASHED_BYTES,
    MULTIPLIER,
    RANK_SHIFT,
    Rank,
    word_hash,
)

Numbers = NDArray[Any]
_LETTERS = string.ascii_letters + "_"
_IS_WORD = bytes(chr(code) in _LETTERS + string.digits for code in range(256))
LOW_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
"""The mask that keeps a word of each length, out of eight bytes read as one number."""
# It closes any open function body, and lets a word's last eight bytes be read as one number.
_SEPARATOR = b"\n\n;;;;;;;;\n"
_DEFINE, _STRUCT = word_hash(b"define"), word_hash(b"struct")
_LONGEST_GAP = 200


def _among(values: Numbers, characters: str) -> Numbers:
    table = np.zeros(256, bool)
    table[list(characters.encode())] = True
    return table.take(values)


def entries_of(contents: Sequence[bytes], first_number: int, symbols: set[bytes]) -> Numbers:
    """The sorted index entries of these files, numbered from `first_number`.

    The names of their functions, types and function-like macros are added to `symbols`.
    """
    joined = _SEPARATOR.join([b"", *contents, b""])
    text = np.frombuffer(joined, np.uint8)
    in_word = np.frombuffer(joined.translate(_IS_WORD), bool)
    edges = np.flatnonzero(in_word[1:] != in_word[:-1])
    named = np.flatnonzero(text[1:].take(edges[::2]) > ord("9"))
    starts, ends = edges[::2].take(named) + 1, edges[1::2].take(named) + 1
    hashes = hash_words(joined, starts, ends - starts)

    limits = np.cumsum([0] + [len(each) + len(_SEPARATOR) for each in contents])
    numbers = np.arange(first_number, first_number + len(contents), dtype=np.uint64)
    entries = hashes << np.uint64(HASH_SHIFT)
    entries |= np.repeat(numbers << np.uint64(FILE_SHIFT), np.diff(np.searchsorted(starts, limits)))
    ranks = _ranks(text, starts, ends, hashes)
    listed = np.flatnonzero(ranks >= Rank.DEFINES)
    listed = listed[(ranks[listed] == Rank.DEFINES) | (text.take(ends[listed]) == ord("("))]
    spans = map(slice, starts[listed].tolist(), ends[listed].tolist())
    symbols.update(map(joined.__getitem__, spans))
    entries |= ranks.astype(np.uint64) << np.uint64(RANK_SHIFT)
    entries[_called(text, ends)] |= np.uint64(CALLED)
    return sorted_distinct(entries)


def sorted_distinct(entries: Numbers) -> Numbers:
    """Sort the entries. Of those that differ only in CALLED, keep the one that has it."""
    entries.sort()
    distinct = np.ones(len(entries), bool)
    distinct[:-1] = entries[1:] ^ entries[:-1] > CALLED
    return entries.compress(distinct)


def _called(text: Numbers, ends: Numbers) -> Numbers:
    """The numbers of the words before a `(`, or before a comment, which may hide one."""
    slashes = np.flatnonzero(text == ord("/"))
    comments = slashes[_among(text.take(slashes + 1), "*/")]
    openers = np.concatenate([np.flatnonzero(text == ord("(")), comments])
    last_letters = _visible(text, openers - 1, -1, " \t\r\n\\")[1]
    is_called = np.zeros(len(text) + 1, bool)
    is_called[last_letters + 1] = True
    return np.flatnonzero(is_called.take(ends))


def hash_words(text: bytes, starts: Numbers, lengths: Numbers) -> Numbers:
    """Hash all words at once, eight bytes at a time. Words drop out as they end."""
    eights = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    hashes = np.zeros(len(starts), np.uint64)
    values, which = hashes, np.arange(len(starts))
    for _ in range(HASHED_BYTES // 8):
        values ^= eights[starts] & LOW_BYTES.take(lengths, mode="clip")
        values *= np.uint64(MULTIPLIER)
        values ^= values >> np.uint64(32)
        if values is not hashes:
            hashes[which] = values
        longer = np.flatnonzero(lengths > 8)
        values, which = values.take(longer), which.take(longer)
        starts, lengths = starts.take(longer) + 8, lengths.take(longer) - 8
    return hashes >> np.uint64(HASH_SHIFT)


def _ranks(text: Numbers, starts: Numbers, ends: Numbers, hashes: Numbers) -> Numbers:
    ranks = np.zeros(len(starts), np.uint8)
    breaks = np.flatnonzero(text == ord("\n"))
    changes = _top_level_limits(text, breaks)
    counts = np.diff(np.searchsorted(starts, changes), prepend=0, append=len(starts))
    outer = np.flatnonzero(np.repeat(np.arange(len(counts)) % 2 == 1, counts))
    ranks[outer] = _ranks_at_top_level(text, starts, ends, hashes, outer)
    defined = np.flatnonzero(hashes[:-1] == _DEFINE)
    ranks[defined[_visible(text, starts[defined] - 1, -1, " \t")[0] == ord("#")] + 1] = Rank.MACRO
    return ranks


def _top_level_limits(text: Numbers, breaks: Numbers) -> Numbers:
    """Where runs of lines that may declare something start and end, in turn.

    The others are directives, comments, and the indented lines of a function or a table.
    """
    starts, ends = breaks[:-1] + 1, breaks[1:] - 1
    ends -= text.take(ends) == ord("\r")
    first, last = text.take(starts), text.take(ends)
    above = np.roll(last, 1)
    anchors = np.flatnonzero(~_among(first, " \t\r\n#") & (last != ord(":")))
    opens = (last[anchors] == ord("{")) & (
        ((starts[anchors] == ends[anchors]) & (above[anchors] == ord(")")))
        | (text.take(ends[anchors] - 2) == ord("="))
    )
    inside = np.repeat(np.append(False, opens), np.diff(anchors, prepend=0, append=len(starts)))
    inside[anchors] = False
    lines = np.flatnonzero(~inside & (first != ord("#")) & (above != ord("\\")))
    leading, at = _visible(text, starts[lines], 1, " \t")
    comment = (leading == ord("*")) & _among(text.take(at + 1), " \t")
    comment &= (first[lines] == ord(" ")) | ~_among(last[lines], ";{")
    outer = np.zeros(len(starts) + 2, bool)
    outer[lines[~comment] + 1] = True
    return np.asarray(breaks[np.flatnonzero(outer[1:] != outer[:-1])])


def _ranks_at_top_level(
    text: Numbers, all_starts: Numbers, ends: Numbers, hashes: Numbers, outer: Numbers
) -> Numbers:
    starts, previous_start = all_starts[outer], all_starts[outer - 1]
    after = _visible(text, ends[outer], 1, " \t\r\n")[0]
    before = _visible(text, starts - 1, -1, " \t\r\n")[0]
    after_type = _among(before, _LETTERS + string.digits + "*")
    argument = before == ord("(")
    of_macro = argument & _among(text.take(previous_start), string.ascii_uppercase + "_")
    is_tag = hashes[outer - 1] == _STRUCT

    declares = _among(after, ";,=[):}/#") | (
        (after_type | (before == ord("}"))) & _among(after, "_" + string.ascii_uppercase)
    )
    # The line above may be a comment, so what ends it says nothing.
    declares &= ~_among(_visible(text, starts - 1, -1, " \t")[0], "=&.|+-<!~?[(") & ~is_tag
    defines = (after == ord("(")) & (after_type | _among(before, ")&>:/"))
    defines |= (after == ord("{")) | (is_tag & _among(after, "_:/#"))
    # SYSCALL_DEFINE1(name, ...), SYM_FUNC_START(name), int BPF_PROG(name, ...)
    defines |= (
        of_macro
        & _among(text.take(previous_start - 2), _LETTERS)
        & (text.take(previous_start - 1) == ord(" "))
    )
    defines |= of_macro & (text.take(previous_start - 1) == ord("\n"))
    declares |= of_macro | (
        argument & (after == ord(")")) & (text.take(ends[outer] + 1) == ord("("))
    )
    return np.where(defines, Rank.DEFINES.value, declares)


def _visible(text: Numbers, at: Numbers, step: int, blanks: str) -> tuple[Numbers, Numbers]:
    """From each offset, the nearest character that is not blank, and its offset."""
    at = at.copy()
    moving = np.flatnonzero(_among(text.take(at, mode="clip"), blanks))
    for _ in range(_LONGEST_GAP):
        if not len(moving):
            break
        at[moving] += step
        moving = moving[_among(text.take(at[moving], mode="clip"), blanks)]
    return text.take(at, mode="clip"), at
