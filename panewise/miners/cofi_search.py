"""The search of one COFI-tree: all wanted itemsets that hold its root.

As in COFI2, every candidate holds the root and the current item. A candidate is made only by extending a frequent
itemset with a frequent sibling, and is counted on bit rows. An item that is in every transaction of an itemset (a
perfect extension) is set aside as optional, and never searched.

Every count is noted in a memo. At the next slide, a candidate that is found there is counted on the arriving and the
expiring pane alone; only the others need the whole window.
"""

from typing import NamedTuple

from panewise.arrays import Ints, Words
from panewise.jit import inner
from panewise.miners.harvest import ALL, BAR, FREQUENT, KIND, MAX_LENGTH, MAXIMAL, MIN_LENGTH, Harvest, keep
from panewise.miners.pairs import UNTRACKED, bit
from panewise.vectors import assume_columns, count_both, count_change, intersect, prefetch

ITEM, SLOT, ROW, KEY, COUNT, BEFORE, NOW = range(7)
"""Columns of Work.siblings. BEFORE is the item's list in the last memo; NOW is its own entry in the new one."""
SIBLING_COLUMNS = 8

BEGIN, FIRST_LATER, END, CURSOR, EXTRAS = range(5)
"""Columns of Work.levels: a run of siblings, the current one, and the number of perfect extensions above them."""
LEVEL_COLUMNS = 8

MEMO_KEY, MEMO_COUNT, MEMO_LIST = range(MEMO_COLUMNS := 3)
"""Columns of a memo. A list is a run of entries by rising key, up to one with NO_KEY. List 0 is empty."""
NO_KEY = (1 << 31) - 1


class Work(NamedTuple):
    """Scratch space. The first run of `siblings` is the COFI-tree's header table, by rising key, the root among it."""

    siblings: Ints
    levels: Ints
    base: Ints
    extras: Ints
    candidates: Ints
    window_rows: Words
    """The bit row of the itemset at each depth. Under a projection, only its start is used."""


class Carry(NamedTuple):
    """The last slide's counts, what has changed since, and the memo for the next slide."""

    before: Ints
    now: Ints
    changes: Words
    """By slot: the bits of the arriving pane and, in the second half, those of the expiring one."""
    change_rows: Words
    """The same for the itemset at each depth."""


@inner
def _fill_rows(work: Work, rows: Words, filled: int, depth: int) -> int:
    """Make the window's bit rows for the current itemset, of which those above depth `filled` are at hand."""
    words = rows.shape[1]
    for level in range(filled, depth + 1):
        own = rows[work.siblings[work.levels[level, CURSOR], ROW]]
        above = work.window_rows[level - 1, :words] if level else own
        intersect(work.window_rows[level, :words], above, own)
    return depth + 1


@inner
def _count_with_all(work: Work, rows: Words, depth: int, frequent: int) -> int:
    """Count the current itemset with all its later siblings. Return 0 if that is rare, and -1 if it is not maximal."""
    siblings, below, words = work.siblings, work.levels[depth + 1], rows.shape[1]
    above, joint = work.window_rows[depth, :words], work.window_rows[depth + 1, :words]
    count = 0
    for j in range(below[FIRST_LATER], below[END]):
        own = rows[siblings[j, ROW]]
        count = count_both(above, own)
        if count < frequent:
            return 0
        intersect(joint, above, own)
        above = joint
    for j in range(below[BEGIN], below[FIRST_LATER]):
        if count_both(joint, rows[siblings[j, ROW]]) >= frequent:
            return -1
    return count


@inner
def _candidates(work: Work, links: Words, own: int, start: int, stop: int) -> int:
    """List the siblings that sibling `own` is linked with, or all where one is untracked. Return their number."""
    siblings, slot, size = work.siblings, work.siblings[own, SLOT], 0
    if slot == UNTRACKED:
        while start < stop:
            work.candidates[size] = start
            size, start = size + (start != own), start + 1
    while start < stop:
        other = max(siblings[start, SLOT], 0)
        work.candidates[size] = start
        size += (links[slot, other >> 6] & bit(other) != 0) | (siblings[start, SLOT] == UNTRACKED)
        start += 1
    return size


@inner
def search_tree(
    harvest: Harvest,
    work: Work,
    carry: Carry,
    links: Words,
    rows: Words,
    prefix: int,
    filled: int,
    noted: int,
) -> int:
    """Search below the root that `work.levels[0]` names, and return how far the new memo is used.

    The first `prefix` items of `work.base` are in every itemset. `noted` is 0 where no memo is to be kept.
    """
    state = harvest.state
    siblings, levels, base, extras = work.siblings, work.levels, work.base, work.extras
    before, now = carry.before, carry.now
    assume_columns(siblings, SIBLING_COLUMNS)
    assume_columns(levels, LEVEL_COLUMNS)
    assume_columns(before, MEMO_COLUMNS)
    assume_columns(now, MEMO_COLUMNS)
    kind, words = state[KIND], rows.shape[1]
    depth = 0
    while depth >= 0:
        level = levels[depth]
        if level[CURSOR] == level[FIRST_LATER]:
            depth -= 1
            continue
        level[CURSOR] -= 1
        i = level[CURSOR]
        count = siblings[i, COUNT]
        if count < state[BAR]:
            continue
        filled = min(filled, depth) if depth else filled
        frequent = state[FREQUENT] if kind == MAXIMAL else state[BAR]
        length = prefix + depth + 1
        base[length - 1] = siblings[i, ITEM]
        slot, known, extra = siblings[i, SLOT], siblings[i, BEFORE], level[EXTRAS]

        # Earlier siblings are not searched from here. They only show that an itemset is not closed or not maximal.
        begin = end = first_later = level[END]
        start = level[BEGIN] if kind != ALL else i + 1 if length < state[MAX_LENGTH] else begin
        candidates = _candidates(work, links, i, start, begin)
        changed = carry.change_rows[depth]
        if known and candidates:
            own = carry.changes[slot]
            intersect(changed, carry.change_rows[depth - 1] if depth else own, own)
        noting = noted > 0 and siblings[i, NOW] > 0 and noted + begin - start < len(now)
        first_note = noted
        covered = False
        for c in range(candidates):
            j = work.candidates[c]
            other, key = siblings[j], siblings[j, KEY]
            while before[known, MEMO_KEY] < key:
                known += 1
            remembered = before[known, MEMO_KEY] == key
            if not depth:
                joint = other[COUNT]
            elif remembered:
                joint = before[known, MEMO_COUNT] + count_change(changed, carry.changes[other[SLOT]])
            else:
                if filled <= depth:
                    filled = _fill_rows(work, rows, filled, depth)
                joint = count_both(work.window_rows[depth, :words], rows[other[ROW]])
            if (joint == count) & (j < i):
                covered = True
                break
            # The candidate is written both as a sibling and as a perfect extension, and is kept as one at most.
            new = siblings[end]
            new[ITEM], new[SLOT], new[ROW], new[KEY], new[COUNT] = other[ITEM], other[SLOT], other[ROW], key, joint
            new[BEFORE], new[NOW], extras[extra] = before[known, MEMO_LIST] * remembered, noted * noting, other[ITEM]
            prefetch(before, new[BEFORE] * MEMO_COLUMNS)
            if noting:
                now[noted, MEMO_KEY], now[noted, MEMO_COUNT], now[noted, MEMO_LIST] = key, joint, 0
                noted += 1
            extends = (joint >= frequent) & (joint < count)
            end, first_later, extra = end + extends, first_later + (extends & (j < i)), extra + (joint == count)
            known += remembered
        if noted > first_note:
            now[siblings[i, NOW], MEMO_LIST] = first_note
            now[noted, MEMO_KEY] = NO_KEY
            noted += 1
        if covered or length + extra + end - first_later < state[MIN_LENGTH]:
            continue

        below = levels[depth + 1]
        below[BEGIN], below[FIRST_LATER], below[END], below[CURSOR], below[EXTRAS] = begin, first_later, end, end, extra
        deeper = end > first_later and length + (0 if kind == ALL else extra) < state[MAX_LENGTH]
        wanted = kind != MAXIMAL or end == begin
        if kind == MAXIMAL and deeper and end - first_later > 1:
            filled = _fill_rows(work, rows, filled, depth)
            count = _count_with_all(work, rows, depth, frequent)
            deeper, wanted = count == 0, count > 0
            for j in range(first_later, end):
                extras[extra] = siblings[j, ITEM]
                extra += 1
        if wanted:
            keep(harvest, base[:length], extras[:extra], count)
        depth += deeper
    return noted
