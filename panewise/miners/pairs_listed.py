"""Changing the index by a sparse pane: one bit and one pair at a time."""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Words
from panewise.jit import inner, leaf
from panewise.miners.miner import Pane
from panewise.miners.pairs import LOW, UNTRACKED, Tables, add, bit, cell
from panewise.miners.runs import fill_run, pair_run
from panewise.vectors import prefetch

_CELLS = 1 << 13
"""Room for the cells that are changed at one go: more than there are slots."""
_AHEAD = 64


class Change(NamedTuple):
    """A pane that comes (`sign` 1) or leaves (-1), whose first transaction has the ring's bit `origin`.

    Unless `rows` is empty, the pane's bits are also set there, by slot: those that come in the first half of each row,
    and those that leave in the second.
    """

    sign: int
    origin: int
    floor: int
    rows: Words


class Selection(NamedTuple):
    """Scratch space for transactions as runs of slots."""

    slots: Ints
    starts: Ints
    firsts: Ints
    """By transaction: the first slot that is paired with those before it."""
    spare: Ints
    cells: Ints


def room_for(pane: Pane) -> Selection:
    """Return scratch space for a pane."""
    items, starts = len(pane.items) + 1, len(pane.starts)
    space = np.empty(2 * (items + starts) + _CELLS, np.int32)
    rest = space[items + 2 * starts :]
    return Selection(space[:items], space[items : items + starts], space[items + starts :], rest[:items], rest[items:])


@inner
def _change_cells(tables: Tables, cells: Ints, steps: Ints, size: int, sign: int, floor: int) -> None:
    """A cell needs more than a step of its byte only if that is about to wrap, or may be about to cross the floor."""
    pairs, (wrapping, crossing) = tables.pairs, (LOW, floor - 1 & LOW) if sign > 0 else (0, floor & LOW)
    for byte in range(256):
        steps[byte] = byte + sign * ((byte & LOW != wrapping) & (byte & LOW != crossing))
    left = 0
    for i in range(size):
        prefetch(pairs, cells[i + _AHEAD])
        at = cells[left] = cells[i]
        byte = pairs[at]
        pairs[at] = stepped = steps[byte]
        left += stepped == byte
    for i in range(left):
        high = int(np.sqrt(2.0 * cells[i] + 0.25) + 0.5)
        add(tables, high, cells[i] - cell(high, 0), sign, floor)


@inner
def _count(tables: Tables, selection: Selection, transactions: int, sign: int, floor: int) -> None:
    """The cells are listed first, so that the misses in a large triangle overlap."""
    slots, starts, firsts, _, space = selection
    steps, cells = space[:256], space[256:]
    size = 0
    for t in range(transactions):
        begin, i = starts[t], firsts[t]
        while i < starts[t + 1]:
            if size + i - begin > len(cells) - _AHEAD:
                _change_cells(tables, cells, steps, size, sign, floor)
                size = 0
            pair_run(cells, size, slots, begin, i - begin, slots[i])
            size, i = size + i - begin, i + 1
    _change_cells(tables, cells, steps, size, sign, floor)


@inner
def _flip(rows: Words, slots: Ints, positions: Ints, origin: int) -> None:
    ring = 64 * rows.shape[1]
    for i in range(len(slots)):
        position = origin + positions[i]
        position -= ring * (position >= ring)
        rows[slots[i], position >> 6] ^= bit(position)


@leaf
def change_listed(tables: Tables, pane: Pane, change: Change, most_pairs: float, selection: Selection) -> bool:
    """Make a change, unless the pane has too many pairs of tracked items. Return whether it was made."""
    slots, starts, firsts, spare, _ = selection
    size = pairs = 0
    for i in range(len(pane.items)):
        slot = tables.slots[pane.items[i]]
        slots[size], spare[i] = slot, size
        size += slot != UNTRACKED
    spare[len(pane.items)], starts[0] = size, 0
    for t in range(len(pane.starts) - 1):
        starts[t + 1], firsts[t] = spare[pane.starts[t + 1]], starts[t] + 1
        pairs += (starts[t + 1] - starts[t]) * (starts[t + 1] - firsts[t]) >> 1
    if pairs > most_pairs:
        return False
    for t in range(len(pane.starts) - 1):
        fill_run(spare, starts[t], t, starts[t + 1] - starts[t])
    _flip(tables.rows, slots[:size], spare, change.origin)
    if len(change.rows):
        _flip(change.rows, slots[:size], spare, 32 * change.rows.shape[1] * (change.sign < 0))
    _count(tables, selection, len(pane.starts) - 1, change.sign, change.floor)
    return True


@leaf
def count_admitted(tables: Tables, pane: Pane, admitted: Ints, floor: int, selection: Selection) -> None:
    """Count the pairs of the items that have a slot in `admitted`, but none in the tables yet."""
    slots, starts, firsts, spare, _ = selection
    size = starts[0] = 0
    for t in range(len(pane.starts) - 1):
        new, i = 0, pane.starts[t]
        while i < pane.starts[t + 1]:
            slot, new_slot = tables.slots[pane.items[i]], admitted[pane.items[i]]
            slots[size], spare[new] = slot, new_slot
            size, new, i = size + (slot != UNTRACKED), new + (new_slot != UNTRACKED), i + 1
        firsts[t] = size
        while new:
            new -= 1
            slots[size] = spare[new]
            size += 1
        starts[t + 1] = size
    _count(tables, selection, len(pane.starts) - 1, 1, floor)
