"""The paths of `--items` and `--where` as one tree, in arrays that a kernel can follow through an event.

A node stands for the values that some steps lead to, and its role says what is done with them.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Longs
from panewise.scanning import padded
from panewise.worker.events_rules import Rules

NOWHERE, ROOT = range(2)
"""The node of the values that no path leads to, and that of the event itself."""
ROLE, ELEMENT, LABEL, CHILDREN, TESTS, STOP = range(6)
"""Columns of `Routes.nodes`. The last four are rows of `words`: where each group starts, and where the last stops."""
BEGIN, END, TARGET, FOR_STRINGS = range(4)
"""Columns of `Routes.words`. The TARGET of a key is its node, and that of a test is its condition."""

ITEM, KEYED, SINGLE, AMBIGUOUS, FINDS, FINDS_LIST, FINDS_EMPTY_LIST, TESTED, TESTED_WHOLE = (1 << n for n in range(9))
"""The bits of a role.

ITEM: a single value is an item, after the node's label. KEYED: an object's values are items, after their keys.
SINGLE: a list or an object here makes a bad record. AMBIGUOUS: two paths give a single value different names.
FINDS, FINDS_LIST, FINDS_EMPTY_LIST: any value, a list, or an empty list shows that the event has a path to items.
TESTED: a value is compared with the node's tests. TESTED_WHOLE: so is a list, rather than its elements.
"""


class Routes(NamedTuple):
    """A tree of paths."""

    nodes: Longs
    words: Longs
    """Spans of `text`: each node's label, the keys of its children, and the values that its conditions ask for."""
    text: Bytes
    conditions: int


@dataclass
class _Node:
    role: int = 0
    label: str = ""
    children: defaultdict[str | None, "_Node"] = field(default_factory=lambda: defaultdict(_Node))
    """By key, or None for the elements of a list."""
    tests: list[tuple[str, int, bool]] = field(default_factory=list)


def routes_of(rules: Rules) -> Routes:
    """Return the tree of some rules' paths."""
    root = _Node()
    for path, label in zip(rules.paths, rules.labels, strict=True):
        node = root
        for key in path.steps:
            node.role |= FINDS_EMPTY_LIST * (key is None)
            node = node.children[key]
        node.role |= FINDS | KEYED
        _take_items(node, "" if path.spreads else label)
        _take_elements(node)
    for node in () if rules.paths else (root, root.children["items"]):
        node.role |= FINDS_LIST
        _take_elements(node)
    for number, condition in enumerate(rules.conditions):
        node = root
        for key in condition.path.steps:
            node = node.children[key]
        places = [node] if condition.path.spreads else [node, node.children[None]]
        places[-1].role |= TESTED_WHOLE
        for tested in places:
            tested.role |= TESTED
            tested.tests += [(text, number, text in condition.texts) for text in condition.others]
    return _flattened(root, len(rules.conditions))


def _take_items(node: _Node, label: str) -> None:
    node.role |= ITEM | AMBIGUOUS * bool(node.role & ITEM and label != node.label)
    node.label = label


def _take_elements(node: _Node) -> None:
    _take_items(node.children[None], "")
    node.children[None].role |= SINGLE


def _flattened(root: _Node, conditions: int) -> Routes:
    queue, nodes, text = [_Node(), root], [], bytearray()
    words: list[tuple[int, int, int, bool]] = []

    def add(word: str, target: int = 0, for_strings: bool = False) -> None:
        begin = len(text)
        text.extend(word.encode(errors="surrogatepass"))
        words.append((begin, len(text), target, for_strings))

    for node in queue:
        row = [node.role, NOWHERE, len(words), len(words) + 1]
        add(node.label)
        for key, child in node.children.items():
            if key is None:
                row[ELEMENT] = len(queue)
            else:
                add(key, len(queue))
            queue.append(child)
        row.append(len(words))
        for test in node.tests:
            add(*test)
        nodes.append([*row, len(words)])
    return Routes(np.array(nodes), np.array(words), padded(bytes(text)), conditions)
