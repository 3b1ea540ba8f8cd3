"""What is worth showing of a source's latest window, and its form as plain lines."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from panewise.worker.logs import printable
from panewise.worker.view.board import Board, Items, Mover, Rule, Source, Window
from panewise.worker.view.figures import counted, percent


class Digest(NamedTuple):
    """The first rows of each list. Single items stand apart, or they would crowd out every combination."""

    window: Window
    singles: list[Items]
    itemsets: list[Items]
    movers: list[Mover]
    rules: list[Rule]


def digest(board: Board, source: Source, rows: int) -> Digest:
    """Choose up to `rows` rows for each list."""
    window = board.windows[source][-1]
    singles: list[Items] = list(islice((items for items in window.counts if len(items) == 1), rows))
    itemsets = list(islice((items for items in window.counts if len(items) > 1), rows))
    if not itemsets and board.item is None:
        singles, itemsets = [], singles
    movers = board.movers(source)
    movers = [mover for mover in movers if len(mover.items) > 1] or movers
    return Digest(window, singles, itemsets, movers[:rows], list(islice(_distinct(window.rules or []), rows)))


def _distinct(rules: list[Rule]) -> Iterator[Rule]:
    """Skip each rule that is about as strong with one item less, or is about the same items as a stronger one."""
    lifts = {(rule.antecedent, rule.consequent): rule.lift for rule in rules}
    shown: set[frozenset[str]] = set()
    for rule in rules:
        antecedent, items = rule.antecedent, frozenset(rule.antecedent + rule.consequent)
        simpler = (
            lifts.get((antecedent[:i] + antecedent[i + 1 :], rule.consequent), 0) for i in range(len(antecedent))
        )
        if items not in shown and not any(lift * 1.15 >= rule.lift for lift in simpler):
            shown.add(items)
            yield rule


def label(items: Items, without: str | None = None) -> str:
    """Return an itemset as `milk + tea`."""
    return " + ".join(printable(item) for item in items if item != without or len(items) == 1)


def facts(window: Window) -> list[str]:
    """Return the figures that describe a window."""
    spread = f" from {counted(window.partitions, 'partition')}" if window.source.partition is None else ""
    return [
        counted(window.transactions, "transaction") + spread,
        f"min count {window.min_count:,}",
        counted(window.size, "itemset"),
    ]


def warnings(window: Window) -> list[str]:
    """Return what a reader must know before trusting a window."""
    return ["limited by --max-itemsets"] * window.limited + ["gap: some records were deleted"] * window.gap


def change(mover: Mover) -> str:
    """Return `new` or `+35%`."""
    return "new" if mover.growth is None else f"{mover.growth:+.0%}"


def plain_lines(board: Board, source: Source, rows: int) -> Iterator[str]:
    """Describe a source's latest window. Each line after the first starts with a word that says what it is."""
    chosen = digest(board, source, rows)
    window = chosen.window
    yield f"window {window.number} of {printable(str(source))}: {', '.join(facts(window) + warnings(window))}"

    def line(kind: str, count: int, text: str) -> str:
        return f"  {kind:<7} {count:>9} {percent(count / window.transactions):>8}  {text}"

    for items in chosen.singles + chosen.itemsets:
        yield line("item" if len(items) == 1 else "itemset", window.counts[items], label(items))
    for mover in chosen.movers:
        kind, note = ("new", "") if mover.growth is None else ("rising", f"  ({change(mover)})")
        yield line(kind, window.counts[mover.items], label(mover.items) + note)
    for rule in chosen.rules:
        strength = f"(confidence {rule.confidence:.0%}, lift {rule.lift:.2f})"
        yield line("rule", rule.transactions, f"{label(rule.antecedent)} => {label(rule.consequent)}  {strength}")
