"""Changing the index by a dense pane: 64 transactions at a time, and every pair on the bit rows."""

from typing import Any

import numpy as np
from llvmlite import ir

from panewise.arrays import Bytes, Ints, Shorts, Words
from panewise.intrinsics import GIVES_WORD, SHORT, WORD, Code, primitive
from panewise.jit import leaf
from panewise.miners.miner import Pane
from panewise.miners.pairs import LOW, Tables, add, cell
from panewise.miners.pairs_listed import Change
from panewise.vectors import ONE, TILE, assume_columns, count_across, lowest_bit, prefetch, take_flags

SPAN_WORDS = 64
"""So many words of a tile's rows stay in the CPU's first cache."""
_AHEAD = 4


@leaf
def set_bits(rows: Words, slots: Ints, pane: Pane, origin: int, flags: Bytes) -> None:
    """Set the bits of the items that have one of the `slots`. `flags` is 64 zeros for each slot, and for one more."""
    position = origin
    for t in range(len(pane.starts) - 1):
        items, own = pane.items[pane.starts[t] : pane.starts[t + 1]], flags[position & 63 :]
        for i in range(len(items)):
            own[64 * slots[items[i]] + 64] = 1
        position += 1
        if position & 63 == 0 or t == len(pane.starts) - 2:
            w = (position - 1 >> 6) % rows.shape[1]
            for slot in range(len(rows)):
                rows[slot, w] |= take_flags(flags, 64 * slot + 64)


@primitive(GIVES_WORD)
def _step_cells(code: Code) -> Any:
    """_step_cells(pairs, at, joint, size, sign, crossing): change up to TILE cells' bytes by `sign` times `joint`.

    Those whose low bits would wrap, or pass `crossing`, are left as they are. Return a bit for each of them.
    """
    builder, shorts, cells = code.builder, ir.VectorType(SHORT, TILE), ir.VectorType(ir.IntType(8), TILE)
    size, sign, crossing = (code.repeat(code.integer(argument), shorts) for argument in (3, 4, 5))
    joint = builder.mul(builder.load(code.pointer(2, WORD(0), shorts, WORD(TILE)), align=2), sign)
    change = builder.select(builder.icmp_signed("<", shorts(list(range(TILE))), size), joint, shorts(None))
    address = code.pointer(0, code.integer(1), cells, WORD(TILE))
    old = builder.load(address, align=1)
    before = builder.and_(builder.zext(old, shorts), shorts(LOW))
    after = builder.add(before, change)
    crossed = builder.xor(builder.icmp_signed("<", before, crossing), builder.icmp_signed("<", after, crossing))
    left = builder.or_(builder.icmp_unsigned(">", after, shorts(LOW)), crossed)
    builder.store(builder.select(left, old, builder.add(old, builder.trunc(change, cells))), address, align=1)
    return builder.bitcast(left, WORD)


@leaf
def change_dense(tables: Tables, size: int, change: Change, columns: Words, joint: Shorts) -> None:
    """Count the pairs of so many transactions, whose bits are set. The bits of those that leave are then cleared.

    `columns` has SPAN_WORDS rows of TILE words, and `joint` has TILE entries.
    """
    assume_columns(columns, TILE)
    rows, slots, half = tables.rows, len(tables.owners), change.rows.shape[1] // 2
    start, done = change.origin, 0
    while size:
        offset = start >> 6
        stop = min(start + size, 64 * min(offset + SPAN_WORDS, rows.shape[1]))
        words = (stop + 63 >> 6) - offset
        for first in range(0, slots, TILE):
            for b in range(min(TILE, slots - first)):
                row = rows[first + b, offset:]
                for w in range(words):
                    columns[w, b] = row[w]
                columns[0, b] &= ~np.uint64(0) << np.uint64(start & 63)
                columns[words - 1, b] &= ~np.uint64(0) >> np.uint64(-stop & 63)
            for a in range(first + 1, slots):
                prefetch(tables.pairs, cell(a + _AHEAD, first))
                prefetch(tables.pairs, cell(a + _AHEAD, first) + TILE - 1)
                count_across(joint, rows[a, offset : offset + words], columns)
                left = _step_cells(tables.pairs, cell(a, first), joint, a - first, change.sign, change.floor & LOW)
                while left:
                    add(tables, a, first + lowest_bit(left), change.sign * joint[lowest_bit(left)], change.floor)
                    left &= left - ONE
            for b in range(min(TILE, slots - first)):
                for w in range(words if change.sign < 0 else 0):
                    rows[first + b, offset + w] ^= columns[w, b]
                # A pane that starts within a word may span one word too many, whose bits fill the gap in the first.
                for w in range(words if len(change.rows) else 0):
                    to = done + w - half * (done + w == half)
                    change.rows[first + b, to + half * (change.sign < 0)] |= columns[w, b]
        start, size, done = stop % (64 * rows.shape[1]), size - (stop - start), done + words
