"""TIFIM's frequent itemset finder (sections 3.2 to 3.4): unite roots and intersect children until no new bush forms.

It works depth first, so that only the bushes on one path exist at a time. A union with the coverage of the bush that
it came from makes that one a sub-bush, which is pruned: the union takes its place. Every itemset from the pruned root
up to the retained one has that same coverage, and the harvest takes them as one family.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs, Words
from panewise.jit import inner, leaf
from panewise.miners.harvest import ALL, BAR, FREQUENT, KIND, MAX_LENGTH, MAXIMAL, MIN_LENGTH, Harvest, keep
from panewise.miners.tifim_bushes import Table
from panewise.miners.tifim_classes import OWN, WITNESS, Classes, Rows, project, shape_of
from panewise.vectors import count_both, intersect

BEGIN, LATER, END, NEXT, ABSORBED = range(5)
"""Columns of `Path.levels`. A level's run of unions has its witnesses first, and is worked through from its end.

`ABSORBED` counts the items that pruning has added to the root so far.
"""


class Path(NamedTuple):
    """The bushes from a class's own down to the current one, each with a run of its frequent unions.

    A union is the class's entry that was united with the bush, and the coverage that this left.
    """

    levels: Longs
    entries: Ints
    coverages: Ints
    root: Ints
    absorbed: Ints


def new_path(classes: Classes, children: int) -> Path:
    """Return room for the deepest path. The bushes have no more than so many `children`."""
    widest = int(np.diff(classes.starts).max(initial=0)) + 2
    # An entry that lasts d levels shares a transaction of d items with the class, and that makes d * d / 2 children.
    unions = widest + min(widest * widest, 2 * children)
    return Path(
        np.empty((widest, ABSORBED + 1), np.int64),
        *(np.empty(length, np.int32) for length in (unions, unions, widest, widest)),
    )


@inner
def _open_class(path: Path, partners: Ints, roles: Longs, bits: Words) -> int:
    """Make the first level, whose one union to visit is that of the class's own items. Return how many those are."""
    own = size = 0
    level = path.levels[0]
    level[BEGIN] = level[LATER] = level[ABSORBED] = 0
    for entry, role in enumerate(roles):
        level[LATER] += role == WITNESS
        if role == OWN:
            joint = bits[level[LATER]]
            intersect(joint, joint, bits[entry])
            path.coverages[level[LATER]] = count_both(joint, joint)
            path.root[own] = partners[entry]
            own += 1
        if role != OWN or own == 1:
            path.entries[size] = entry
            size += 1
    level[END], level[NEXT] = size, level[LATER]
    return own


@inner
def _unite(path: Path, depth: int, partners: Ints, bits: Words, min_count: int, witnesses: bool) -> bool:
    """Make the next level from the current bush's frequent unions. Return False if a witness makes it a sub-bush."""
    levels, entries, coverages, _, absorbed = path
    level, below = levels[depth], levels[depth + 1]
    current, children = level[NEXT] + 1, bits[len(partners) + depth]
    end = below[BEGIN] = below[LATER] = level[END]
    below[ABSORBED] = level[ABSORBED]
    for other in range(level[BEGIN] if witnesses else current, level[END]):
        coverage = 0 if other == current else count_both(children, bits[entries[other]])
        if coverage == coverages[current]:
            if other < current:
                return False
            absorbed[below[ABSORBED]] = partners[entries[other]]
            below[ABSORBED] += 1
        elif coverage >= min_count:
            entries[end], coverages[end] = entries[other], coverage
            below[LATER] += other < current
            end += 1
    below[END], below[NEXT] = end, end - 1
    return True


@inner
def _unite_all(path: Path, depth: int, partners: Ints, bits: Words, min_count: int) -> int:
    """Unite the current bush with all its later unions at once, since that is the one maximal root if it is frequent.

    Return its coverage, having absorbed their items, or 0 if a witness can still be added. Return -1 if it is rare.
    """
    level, entries = path.levels[depth + 1], path.entries
    children, joint = bits[len(partners) + depth], bits[len(partners) + depth + 1]
    for entry in entries[level[LATER] : level[END]]:
        if count_both(children, bits[entry]) < min_count:
            return -1
        intersect(joint, children, bits[entry])
        children = joint
    for entry in entries[level[BEGIN] : level[LATER]]:
        if count_both(children, bits[entry]) >= min_count:
            return 0
    for entry in entries[level[LATER] : level[END]]:
        path.absorbed[level[ABSORBED]] = partners[entry]
        level[ABSORBED] += 1
    return int(count_both(children, children))


@inner
def _search_class(harvest: Harvest, path: Path, partners: Ints, bits: Words, own: int) -> None:
    state, levels = harvest.state, path.levels
    kind, depth = state[KIND], 0
    while depth >= 0:
        current = levels[depth, NEXT]
        if current < levels[depth, LATER]:
            depth -= 1
            continue
        levels[depth, NEXT] -= 1
        coverage, length = np.int64(path.coverages[current]), own + depth
        if coverage < state[BAR]:
            continue
        if depth:
            path.root[length - 1] = partners[path.entries[current]]
        if kind == ALL and length >= state[MAX_LENGTH]:
            keep(harvest, path.root[:length], path.absorbed[: levels[depth, ABSORBED]], int(coverage))
            continue

        united = bits[path.entries[current]]
        above = bits[len(partners) + depth - 1] if depth else united
        intersect(bits[len(partners) + depth], above, united)
        min_count = state[FREQUENT] if kind == MAXIMAL else state[BAR]
        if not _unite(path, depth, partners, bits, min_count, kind != ALL):
            continue
        below = levels[depth + 1]
        if length + below[ABSORBED] + below[END] - below[LATER] < state[MIN_LENGTH]:
            continue
        deeper = kind == ALL or length + below[ABSORBED] < state[MAX_LENGTH]
        if kind == MAXIMAL:
            coverage = np.int64(_unite_all(path, depth, partners, bits, min_count))
            deeper &= coverage < 0
        keep(harvest, path.root[:length], path.absorbed[: below[ABSORBED]], int(coverage))
        depth += deeper


@leaf
def find_itemsets(harvest: Harvest, table: Table, classes: Classes, rows: Rows, path: Path) -> None:
    """Hand `harvest` the itemsets of each class, for as long as the class's item reaches the bar."""
    for number, item in enumerate(classes.items):
        if classes.counts[item] < harvest.state[BAR]:
            return
        height, words = shape_of(classes, number)
        bits = rows.words[: height * words].reshape(height, words)
        project(table, classes, number, rows, bits)
        begin, end = classes.starts[number], classes.starts[number + 1]
        own = _open_class(path, classes.partners[begin:end], classes.roles[begin:end], bits)
        _search_class(harvest, path, classes.partners[begin:end], bits, own)
