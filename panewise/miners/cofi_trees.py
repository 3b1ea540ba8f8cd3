"""One small COFI-tree for each frequent item: its header table, and the bit rows that its candidates are counted on.

A root's *partners* are the items that are frequent with it. Their rows are the index's own, or a projection onto the
root's transactions where that is cheaper, or where the index lacks them. The *links* say which pairs of partners can be
frequent: they are the index's own or, where that pays, counted on the root's transactions.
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
    SIBLING_COLUMNS,
    SLOT,
    Carry,
    Work,
    search_tree,
)
from panewise.miners.harvest import ALL, BAR, FREQUENT, KIND, MAXIMAL, Harvest, keep
from panewise.miners.occurrences import MOST_LINKED, Gathering, Occurrences, forget, gather, link_partners, project
from panewise.miners.pairs import UNTRACKED, Tables, bit, cell, count_at, list_bits
from panewise.miners.runs import rank_run
from panewise.vectors import BLOCK, ONE, assume_columns, count_both, intersect, prefetch

NEXT_ROOT, NOTED, LONGEST, SIBLINGS_NEEDED, WORDS_NEEDED = range(5)
"""Entries of Forest.progress. The search pauses at a root for which it needs more scratch space."""
PROGRESS_SIZE = 5
_SHORT_ROW = 256
_BIT_COST = 3
"""Projecting one bit costs about as much as counting this many vectors."""

_ITEM, _JOINT, _KEY, _PLACE, _RANK = range(HEADER_ROWS := 5)
"""Rows of Forest.header, which has a column for each partner. PLACE is among the siblings, RANK among the roots."""


class Forest(NamedTuple):
    """The roots to search, most frequent first. A root's itemsets hold items with a higher key only."""

    progress: Longs
    roots: Ints
    required: Ints
    """Items that every itemset holds besides the root, which is then the last, and the only one searched."""
    keys: Ints
    counts: Ints
    header: Ints
    positions: Ints
    """Room for the bits of a row of links, or of a root's row that is worth projecting."""
    projected: Words


@inner
def _fetch(tables: Tables, root: int, with_row: bool) -> None:
    """Start to bring the next root's links into the cache, and its bit row if that is short."""
    slot, link_words, words = tables.slots[root], tables.links.shape[1], tables.rows.shape[1]
    for w in range(0, link_words, BLOCK):
        prefetch(tables.links, slot * link_words + w)
    for w in range(0, words if with_row and words < _SHORT_ROW else 0, BLOCK):
        prefetch(tables.rows, slot * words + w)


@inner
def _partners_by_index(forest: Forest, tables: Tables, root: int, frequent: int, lowest_key: int) -> int:
    slot, linked, header, later, found = tables.slots[root], forest.positions, forest.header, 0, 0
    for i in range(list_bits(tables.links[slot], linked)):
        other = linked[later] = linked[i]
        prefetch(tables.pairs, cell(slot, other))
        later += forest.keys[tables.owners[other]] >= lowest_key
    for i in range(later):
        joint = count_at(tables, cell(slot, linked[i]))
        header[_ITEM, found], header[_JOINT, found] = tables.owners[linked[i]], joint
        found += joint >= frequent
    header[_ITEM, found], header[_JOINT, found] = root, forest.counts[root]
    return found + 1


@inner
def _partners_by_lists(forest: Forest, lists: Occurrences, gathering: Gathering, rank: int, frequent: int) -> int:
    header, root = forest.header, forest.roots[rank]
    found = gather(lists, gathering, root, forest.counts[root], frequent, header[_RANK])
    header[_RANK, found] = rank
    earlier_only = gathering.tally[rank] == 0
    found += earlier_only
    gathering.tally[rank] = forest.counts[root]
    for p in range(found):
        header[_ITEM, p], header[_JOINT, p] = forest.roots[header[_RANK, p]], gathering.tally[header[_RANK, p]]
    gathering.tally[rank] = 0
    forget(gathering, forest.counts[root], rank if earlier_only else len(forest.roots))
    return int(found)


@inner
def _fill_header_table(header: Ints, size: int, keys: Ints, slots: Ints, root: int, siblings: Ints) -> int:
    """Make the partners the first siblings, by rising key. Return where the root is."""
    for p in range(size):
        header[_KEY, p] = keys[header[_ITEM, p]]
    rank_run(header[_PLACE], header[_KEY], 0, size, 0)
    own = 0
    for p in range(size):
        item, sibling = header[_ITEM, p], siblings[header[_PLACE, p]]
        sibling[ITEM], sibling[KEY], sibling[COUNT] = item, header[_KEY, p], header[_JOINT, p]
        sibling[SLOT] = sibling[ROW] = slots[item]
        own += header[_KEY, p] < keys[root]
    return own


@inner
def _project_rows(forest: Forest, tables: Tables, root: int, rows: Words) -> None:
    positions = forest.positions
    count = list_bits(tables.rows[tables.slots[root]], positions)
    for p in range(len(rows)):
        source = tables.rows[tables.slots[forest.header[_ITEM, p]]]
        for w in range(count + 63 >> 6):
            word = np.uint64(0)
            some = positions[64 * w : min(64 * w + 64, count)]
            for i in range(len(some)):
                position = np.uint64(some[i])
                word |= (source[position >> np.uint64(6)] >> (position & np.uint64(63)) & ONE) << np.uint64(i)
            rows[p, w] = word


@inner
def _projection_pays(siblings: Ints, links: Words, first: int, size: int, count: int, saved_words: int) -> bool:
    """Guess the number of candidates from the links among the partners, and weigh shorter rows against their making."""
    candidates = 0
    for i in range(first, size):
        linked = 0
        for j in range(i + 1, size):
            linked += links[siblings[i, SLOT], siblings[j, SLOT] >> 6] & bit(siblings[j, SLOT]) != 0
        candidates += linked * (linked + 3) // 2 + first
        if candidates * (saved_words // BLOCK) > _BIT_COST * size * count + saved_words:
            return True
    return False


@inner
def _linking_pays(joints: Ints, count: int, words: int, gathered: int) -> bool:
    """Weigh counting each pair of partners on their rows against listing the pairs in the root's transactions."""
    size, occurrences = len(joints), -count
    for p in range(size):
        occurrences += joints[p]
    listing = 6 * gathered + occurrences * (occurrences / count)
    return size <= MOST_LINKED and size * size * (words // BLOCK + 4) > listing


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
    harvest: Harvest, forest: Forest, tables: Tables, lists: Occurrences, gathering: Gathering, work: Work, carry: Carry
) -> None:
    """Search each root's COFI-tree, from `progress[NEXT_ROOT]` on.

    In a memo, entry 1 + slot stands for the root with that slot.
    """
    state, progress, siblings, header = harvest.state, forest.progress, work.siblings, forest.header
    assume_columns(siblings, SIBLING_COLUMNS)
    prefix = len(forest.required)
    for rank in range(progress[NEXT_ROOT], len(forest.roots)):
        root, progress[NEXT_ROOT] = forest.roots[rank], rank
        count, slot, key = forest.counts[root], tables.slots[root], forest.keys[root]
        if count < state[BAR]:
            continue
        frequent = state[FREQUENT] if state[KIND] == MAXIMAL else state[BAR]
        lowest_key = key if state[KIND] == ALL else 0
        # A tracked root can do with the index only if all the items that it looks at are tracked.
        listed = slot == UNTRACKED or (len(lists.holders) > 0 and not lowest_key)
        if listed:
            size = _partners_by_lists(forest, lists, gathering, rank, frequent)
        else:
            _fetch(tables, forest.roots[min(rank + 1, len(forest.roots) - 1)], progress[NOTED] == 0)
            size = _partners_by_index(forest, tables, root, frequent, lowest_key)
        if size == 1 and not prefix:
            keep(harvest, forest.roots[rank : rank + 1], forest.roots[:0], count)
            continue
        # Each level down has one item more and a lower count.
        progress[SIBLINGS_NEEDED] = size * (min(size, progress[LONGEST], count - frequent + 1) + 2)
        if progress[SIBLINGS_NEEDED] > len(siblings):
            return
        own = _fill_header_table(header, size, forest.keys, tables.slots, root, siblings)
        siblings[own, BEFORE] = siblings[own, NOW] = 0
        if not listed and slot + 1 < len(carry.before) and carry.before[slot + 1, MEMO_KEY] == key:
            siblings[own, BEFORE] = carry.before[slot + 1, MEMO_LIST]
        if not listed and progress[NOTED]:
            siblings[own, NOW] = slot + 1
            carry.now[slot + 1, MEMO_KEY], carry.now[slot + 1, MEMO_LIST] = key, 0

        rows, links, words = tables.rows, tables.links, tables.rows.shape[1]
        short = (count + 64 * BLOCK - 1) // (64 * BLOCK) * BLOCK
        # The header table has the counts of the pairs, so one partner needs no rows.
        projecting = size > 2 or prefix > 0
        if projecting and not listed:
            projecting = not siblings[own, BEFORE] and 3 * short < words
            projecting = projecting and _projection_pays(siblings, tables.links, own, size, count, words - short)
        if projecting:
            linking = listed and _linking_pays(header[_JOINT, :size], count, short, gathering.word_ends[count - 1 >> 6])
            links_end = size * (short + linking * (size + 63 >> 6))
            progress[WORDS_NEEDED] = links_end + linking * cell(size, 0)
            if progress[WORDS_NEEDED] > len(forest.projected):
                return
            forest.projected[: progress[WORDS_NEEDED]] = 0
            rows = forest.projected[: size * short].reshape(size, short)
            if listed:
                project(gathering, count, header[_RANK, :size], rows)
            else:
                _project_rows(forest, tables, root, rows)
            if linking:
                links = forest.projected[size * short : links_end].reshape(size, size + 63 >> 6)
                link_partners(gathering, count, header[_RANK, :size], frequent, forest.projected[links_end:], links)
            for p in range(size):
                sibling = siblings[header[_PLACE, p]]
                sibling[ROW] = p
                if linking:
                    sibling[SLOT] = UNTRACKED if header[_PLACE, p] == own else p
            for w in range(short):
                rows[siblings[own, ROW], w] = ~np.uint64(0)

        if prefix:
            size = _narrow(forest, work, rows, size, frequent)
        if size:
            top = work.levels[0]
            top[BEGIN], top[FIRST_LATER], top[END], top[CURSOR], top[EXTRAS] = 0, own, size, own + 1, 0
            progress[NOTED] = search_tree(harvest, work, carry, links, rows, prefix, min(prefix, 1), progress[NOTED])
    progress[NEXT_ROOT] = len(forest.roots)
