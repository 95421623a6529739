"""A capped hash table of expected counts, and a compact read-only form of it for the hot loop."""

import numpy as np

from ..compiled import kernel
from ..simd import prefetch

_VALUE_BITS = 22  # a slot of a lookup holds the top bits of the key, then those of a positive float32
_VALUE_MASK = (1 << _VALUE_BITS) - 1
_VALUE_SHIFT = 31 - _VALUE_BITS
_SLOTS_PER_FILTER_WORD = 16
_AHEAD = 16  # how many keys ahead a slot is fetched
_ENTRY = np.dtype([("key", np.int64), ("total", np.float32), ("largest", np.float32)])


class CountTable:
    """For each 64-bit key, the total of its counts and the largest single one.

    At `max_entries`, the quarter of the entries with the least totals is dropped.
    """

    def __init__(self, max_entries: int, expected_entries: int = 0) -> None:
        self.max_entries = max_entries
        self._slots = np.zeros(_slots_for(min(max_entries, max(expected_entries, 1024)), 1.5), _ENTRY)
        self._size = 0

    def add(self, keys: np.ndarray, totals: np.ndarray, largest: np.ndarray) -> None:
        done = 0
        while True:
            limit = min(self.max_entries, len(self._slots) * 2 // 3)
            done, self._size = _add(self._slots, self._size, limit, keys, totals, largest, done)
            if done == len(keys):
                return
            self._make_room()

    def _make_room(self) -> None:
        if self._size >= self.max_entries:
            sample = self._slots["total"][: 1 << 20]
            self._size = _drop(self._slots, np.quantile(sample[sample > 0], 0.25, method="lower"))
        else:
            old, self._slots = self._slots, np.zeros(2 * len(self._slots), _ENTRY)
            _add(self._slots, 0, len(old), old["key"], old["total"], old["largest"], 0)

    def __len__(self) -> int:
        return self._size

    def entries(self, least_total: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Keys, totals and largest counts."""
        return _entries(self._slots, least_total)


def _slots_for(entries: int, room: float) -> int:
    return 1 << int(entries * room).bit_length()


@kernel
def _add(
    slots: np.ndarray, size: int, limit: int, keys: np.ndarray, totals: np.ndarray, largest: np.ndarray, start: int
) -> tuple[int, int]:
    mask = len(slots) - 1
    for at in range(start, len(keys)):
        prefetch(slots, keys[min(at + _AHEAD, len(keys) - 1)] & mask)
        if totals[at] == 0:
            continue
        slot = keys[at] & mask
        while slots[slot].key != keys[at] and slots[slot].total != 0:
            slot = (slot + 1) & mask
        entry = slots[slot]
        if entry.total == 0:
            if size >= limit:
                return at, size
            entry.key = keys[at]
            size += 1
        entry.total += totals[at]
        entry.largest = max(entry.largest, largest[at])
    return len(keys), size


@kernel
def _drop(slots: np.ndarray, cutoff: float) -> int:
    """Remove totals up to `cutoff` in place. Starting at a gap, each survivor can only move back."""
    mask, size, gap = len(slots) - 1, 0, 0
    while slots[gap].total != 0:
        gap += 1
    for step in range(len(slots)):
        old = slots[(gap + step) & mask]
        key, total, largest = old.key, old.total, old.largest
        old.total = old.largest = 0
        if total > cutoff:
            slot = key & mask
            while slots[slot].total != 0:
                slot = (slot + 1) & mask
            slots[slot].key, slots[slot].total, slots[slot].largest = key, total, largest
            size += 1
    return size


@kernel
def _entries(slots: np.ndarray, least_total: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = 0
    for entry in slots:
        size += entry.total > least_total
    keys, totals, largest = np.empty(size + 1, np.int64), np.empty(size + 1, np.float32), np.empty(size + 1, np.float32)
    at = 0
    for entry in slots:
        keys[at], totals[at], largest[at] = entry.key, entry.total, entry.largest
        at += entry.total > least_total
    return keys[:size], totals[:size], largest[:size]


def make_lookup(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Pack positive float32 values for `look_up`, which returns them to four digits: slots, then a Bloom filter."""
    slots = _slots_for(len(keys) + _SLOTS_PER_FILTER_WORD, 2)
    lookup = np.zeros(slots + slots // _SLOTS_PER_FILTER_WORD, np.int64)
    _fill(lookup, keys, values.view(np.int32))
    return lookup


@kernel
def _filter_place(key: int, words: int) -> tuple[np.uint64, int]:
    """Which word of the filter, and which two bits of it."""
    return np.uint64(key >> 40 & words - 1), 1 << (key >> 28 & 63) | 1 << (key >> 34 & 63)


@kernel
def _fill(lookup: np.ndarray, keys: np.ndarray, value_bits: np.ndarray) -> None:
    words = len(lookup) // (_SLOTS_PER_FILTER_WORD + 1)
    mask, bloom = len(lookup) - words - 1, lookup[-words:]
    for at in range(len(keys)):
        word, bits = _filter_place(keys[at], words)
        bloom[word] |= bits
        slot = keys[at] & mask
        while lookup[slot]:
            slot = (slot + 1) & mask
        lookup[slot] = keys[at] & ~_VALUE_MASK | value_bits[at] >> _VALUE_SHIFT


@kernel
def look_up(lookup: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The value of each key, or 0.

    Cache misses are the cost. Most pairs of words were never linked, and the filter, which fits the cache, says so.
    """
    words = len(lookup) // (_SLOTS_PER_FILTER_WORD + 1)
    slots = np.uint64(len(lookup) - words)
    mask, one = slots - np.uint64(1), np.uint64(1)
    value_bits, likely, count = np.zeros(len(keys), np.int32), np.empty(len(keys) + 1, np.uint32), np.uint64(0)
    for at in range(len(keys)):
        word, bits = _filter_place(keys[at], words)
        likely[count] = at
        count += np.uint64(lookup[slots + word] & bits == bits)
    for index in range(count):
        prefetch(lookup, np.uint64(keys[likely[index]]) & mask)
    for index in range(count):
        key = keys[likely[index]]
        slot = np.uint64(key) & mask
        while lookup[slot] and (lookup[slot] ^ key) >> _VALUE_BITS:
            slot = (slot + one) & mask
        value_bits[likely[index]] = (lookup[slot] & _VALUE_MASK) << _VALUE_SHIFT
    return value_bits.view(np.float32)
