"""One small COFI-tree for each frequent item: its header table, and the bit rows that its candidates are counted on.

A root's *partners* are the items that are frequent with it. Their rows are the index's own, or a projection onto the
root's transactions where that is cheaper, or where the index lacks them.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs, Words
from panewise.jit import inner, leaf
from panewise.miners.cofi_search import (
    BEFORE,
    BEGIN,
    COUNT,
    CURSOR,
    END,
    EXTRAS,
    FIRST_LATER,
    ITEM,
    KEY,
    MEMO_KEY,
    MEMO_LIST,
    NOW,
    ROW,
    SLOT,
    Carry,
    Work,
    search_tree,
)
from panewise.miners.harvest import ALL, BAR, FREQUENT, KIND, MAXIMAL, Harvest
from panewise.miners.occurrences import Occurrences
from panewise.miners.pairs import UNTRACKED, Tables, bit, cell, count_at
from panewise.miners.sorting import sort_by_key
from panewise.vectors import BLOCK, ONE, count_both, filled_words, intersect, lowest_bit, prefetch

NEXT_ROOT, NOTED, LONGEST, SIBLINGS_NEEDED, WORDS_NEEDED = range(5)
"""Entries of Forest.progress. The search pauses at a root for which it needs more scratch space."""
PROGRESS_SIZE = 5
_SHORT_ROW = 256


class Forest(NamedTuple):
    """The roots to search, most frequent first. A root's itemsets hold items with a higher key only."""

    progress: Longs
    roots: Longs
    required: Ints
    """Items that every itemset holds besides the root, which is then the only one."""
    keys: Longs
    counts: Ints
    partners: Ints
    joint: Ints
    """By item: its count with the root. All 0 between roots."""
    positions: Ints
    """Room for the bits of a row of links, or of a root's row that is worth projecting."""
    projected: Words


@inner
def _list_bits(row: Words, out: Ints) -> int:
    """Store the positions of a sparse row's bits, and return their number."""
    count = 0
    for first in range(0, len(row), 64):
        filled = filled_words(row, first, min(first + 64, len(row)))
        while filled:
            w = first + lowest_bit(filled)
            filled &= filled - ONE
            word = row[w]
            while word:
                out[count] = 64 * w + lowest_bit(word)
                word &= word - ONE
                count += 1
    return count


@inner
def _partners_by_index(forest: Forest, tables: Tables, root: int, frequent: int, lowest_key: int) -> int:
    slot, linked, later, found = tables.slots[root], forest.positions, 0, 0
    for i in range(_list_bits(tables.links[slot], linked)):
        other = linked[i]
        linked[later] = other
        later += forest.keys[tables.owners[other]] >= lowest_key
    for i in range(later):
        item, at = tables.owners[linked[i]], cell(slot, linked[i])
        joint = tables.pairs[at] if forest.counts[root] < 256 else count_at(tables, at)
        forest.joint[item], forest.partners[found] = joint * (joint >= frequent), item
        found += joint >= frequent
    forest.joint[root], forest.partners[found] = forest.counts[root], root
    return found + 1


@inner
def _partners_by_lists(forest: Forest, lists: Occurrences, root: int, frequent: int, lowest_key: int) -> int:
    joint, partners, seen, found = forest.joint, forest.partners, 0, 0
    holders = lists.holders[lists.holder_starts[root] : lists.holder_starts[root + 1]]
    for position in range(len(holders)):
        prefetch(lists.starts, holders[min(position + 16, len(holders) - 1)])
        prefetch(lists.items, lists.starts[holders[min(position + 8, len(holders) - 1)]])
        t = holders[position]
        for item in lists.items[lists.starts[t] : lists.starts[t + 1]]:
            partners[seen] = item
            seen += joint[item] == 0
            joint[item] += 1
    for i in range(seen):
        item = partners[i]
        if joint[item] >= frequent and forest.keys[item] >= lowest_key:
            partners[found] = item
            found += 1
        else:
            joint[item] = 0
    return found


@inner
def _project_lists(forest: Forest, lists: Occurrences, root: int, size: int, words: int) -> None:
    joint, projected = forest.joint, forest.projected
    for w in range(size * words):
        projected[w] = 0
    for p in range(size):
        joint[forest.partners[p]] = p + 1
    holders = lists.holders[lists.holder_starts[root] : lists.holder_starts[root + 1]]
    for position in range(len(holders)):
        t = holders[position]
        for item in lists.items[lists.starts[t] : lists.starts[t + 1]]:
            if joint[item]:
                projected[(joint[item] - 1) * words + (position >> 6)] |= bit(position)
    for p in range(size):
        joint[forest.partners[p]] = 0


@inner
def _project_rows(forest: Forest, tables: Tables, root: int, size: int, words: int) -> None:
    positions = forest.positions
    count = _list_bits(tables.rows[tables.slots[root]], positions)
    for p in range(size):
        source = tables.rows[tables.slots[forest.partners[p]]]
        for w in range(words):
            word = np.uint64(0)
            some = positions[min(64 * w, count) : min(64 * w + 64, count)]
            for i in range(len(some)):
                position = np.uint64(some[i])
                word |= (source[position >> np.uint64(6)] >> (position & np.uint64(63)) & ONE) << np.uint64(i)
            forest.projected[p * words + w] = word


@inner
def _projection_pays(siblings: Longs, links: Words, first: int, size: int, count: int, saved_words: int) -> bool:
    """Guess the number of candidates from the links among the partners, and weigh shorter rows against their making."""
    candidates = 0
    for i in range(first, size):
        linked = 0
        for j in range(i + 1, size):
            linked += links[siblings[i, SLOT], siblings[j, SLOT] >> 6] & bit(siblings[j, SLOT]) != 0
        candidates += linked * (linked + 3) // 2 + first
        if candidates * (saved_words // BLOCK) > size * count + saved_words:
            return True
    return False


@inner
def _narrow(forest: Forest, work: Work, rows: Words, size: int, frequent: int) -> int:
    """Keep to the transactions that hold the required items. The root is the first sibling; return how many remain."""
    siblings, own = work.siblings, work.window_rows[0, : rows.shape[1]]
    intersect(own, rows[siblings[0, ROW]], rows[siblings[0, ROW]])
    for r in range(len(forest.required)):
        work.base[r] = forest.required[r]
        p = 1
        while p < size and siblings[p, ITEM] != forest.required[r]:
            p += 1
        if p == size:
            return 0
        intersect(own, own, rows[siblings[p, ROW]])
        siblings[p, COUNT] = 0
    for p in range(size):
        if siblings[p, COUNT]:
            siblings[p, COUNT] = count_both(own, rows[siblings[p, ROW]])
    return size if siblings[0, COUNT] >= frequent else 0


@leaf
def search_forest(
    harvest: Harvest, forest: Forest, tables: Tables, lists: Occurrences, work: Work, carry: Carry
) -> None:
    """Search each root's COFI-tree, from `progress[NEXT_ROOT]` on.

    In a memo, entry 1 + slot stands for the root with that slot.
    """
    state, progress, siblings, partners = harvest.state, forest.progress, work.siblings, forest.partners
    while progress[NEXT_ROOT] < len(forest.roots):
        root = forest.roots[progress[NEXT_ROOT]]
        count, slot, key = forest.counts[root], tables.slots[root], forest.keys[root]
        if count < state[BAR]:
            progress[NEXT_ROOT] += 1
            continue
        soon = tables.slots[forest.roots[min(progress[NEXT_ROOT] + 1, len(forest.roots) - 1)]]
        for w in range(0, tables.links.shape[1], BLOCK):
            prefetch(tables.links, soon * tables.links.shape[1] + w)
        for w in range(0, tables.rows.shape[1] * (progress[NOTED] == 0 and tables.rows.shape[1] < _SHORT_ROW), BLOCK):
            prefetch(tables.rows, soon * tables.rows.shape[1] + w)
        frequent = state[FREQUENT] if state[KIND] == MAXIMAL else state[BAR]
        lowest_key = key if state[KIND] == ALL else 0
        listed = len(lists.holders) > 0 and lists.holder_starts[root + 1] > lists.holder_starts[root]
        if listed:
            size = _partners_by_lists(forest, lists, root, frequent, lowest_key)
        else:
            size = _partners_by_index(forest, tables, root, frequent, lowest_key)
        # Each level down has one item more and a lower count.
        progress[SIBLINGS_NEEDED] = size * (min(size, progress[LONGEST], count - frequent + 1) + 2)
        fits = progress[SIBLINGS_NEEDED] <= len(siblings)

        sort_by_key(partners[:size], forest.keys)
        own = 0
        for p in range(size):
            item = partners[p]
            if fits:
                siblings[p, ITEM], siblings[p, KEY], siblings[p, COUNT] = item, forest.keys[item], forest.joint[item]
                siblings[p, SLOT] = siblings[p, ROW] = tables.slots[item]
            forest.joint[item] = 0
            own = p if item == root else own
        if not fits:
            return
        siblings[own, BEFORE] = siblings[own, NOW] = 0
        if not listed and slot + 1 < len(carry.before) and carry.before[slot + 1, MEMO_KEY] == key:
            siblings[own, BEFORE] = carry.before[slot + 1, MEMO_LIST]
        if not listed and progress[NOTED]:
            siblings[own, NOW] = slot + 1
            carry.now[slot + 1, MEMO_KEY], carry.now[slot + 1, MEMO_LIST] = key, 0

        rows, words = tables.rows, tables.rows.shape[1]
        short = (count + 64 * BLOCK - 1) // (64 * BLOCK) * BLOCK
        prefix = len(forest.required)
        if listed:
            # The header table has the counts of the pairs, so one partner needs no rows.
            project = size > 2 or prefix > 0
        else:
            project = not siblings[own, BEFORE] and 3 * short < words
            project = project and _projection_pays(siblings, tables.links, own, size, count, words - short)
        if project:
            progress[WORDS_NEEDED] = size * short
            if size * short > len(forest.projected):
                return
            if listed:
                _project_lists(forest, lists, root, size, short)
            else:
                _project_rows(forest, tables, root, size, short)
            rows = forest.projected[: size * short].reshape(size, short)
            for p in range(size):
                siblings[p, ROW] = p

        if prefix:
            size = _narrow(forest, work, rows, size, frequent)
        if size:
            top = work.levels[0]
            top[BEGIN], top[FIRST_LATER], top[END], top[CURSOR], top[EXTRAS] = 0, own, size, own + 1, 0
            progress[NOTED] = search_tree(
                harvest, work, carry, tables.links, rows, prefix, min(prefix, 1), progress[NOTED]
            )
        progress[NEXT_ROOT] += 1


@leaf
def count_subsets(
    tables: Tables, lists: Occurrences, origin: int, items: Ints, starts: Longs, counts: Longs, scratch: Words
) -> None:
    """Fill in the negative `counts`, each with the count of an itemset less one item.

    `scratch` has three rows more than the longest itemset has items. `origin` is the first transaction's bit.
    """
    ring = 64 * scratch.shape[1]
    earlier, spare = scratch[0], scratch[1]
    for s in range(len(starts) - 1):
        own, wanted = items[starts[s] : starts[s + 1]], counts[starts[s] : starts[s + 1]]
        size, missing = len(own), False
        for i in range(size):
            missing |= wanted[i] < 0
        if not missing:
            continue
        # A pass backward leaves the items after i in row i + 2. A pass forward joins them to the items before i.
        for step in range(2 * size - 1):
            i = size - 1 - step if step < size - 1 else step - size + 1
            if tables.slots[own[i]] != UNTRACKED:
                bits = tables.rows[tables.slots[own[i]]]
            else:
                bits = spare
                for w in range(len(bits)):
                    bits[w] = 0
                for t in lists.holders[lists.holder_starts[own[i]] : lists.holder_starts[own[i] + 1]]:
                    bits[(origin + t) % ring >> 6] |= bit(origin + t)
            if step < size - 1:
                intersect(scratch[i + 1], scratch[i + 2] if step else bits, bits)
                continue
            if wanted[i] < 0:
                later = scratch[i + 2] if i < size - 1 else earlier
                wanted[i] = count_both(earlier if i else later, later)
            if i < size - 1:
                intersect(earlier, earlier if i else bits, bits)
