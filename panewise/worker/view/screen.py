"""One frame of the live view. Every cell is a `Text`, so nothing in an item's name is read as markup."""

import time
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from panewise.worker.logs import printable
from panewise.worker.view.board import TREND_WINDOWS, Board, Items, Source
from panewise.worker.view.digest import Digest, change, digest, facts, label, warnings
from panewise.worker.view.figures import percent

LEVELS = "▁▂▃▄▅▆▇"
ITEMSETS, MOVERS, RULES = "cyan", "green", "magenta"
"""The colour of each list."""
FRAME_LINES = 12
"""The lines of a frame with all three lists that are not rows of a list."""
WIDEST = 124
LAST_TIME = 253_402_214_400_000
"""The end of the year 9999, in milliseconds."""


def frame(board: Board, source: Source | None, footer: Text, width: int, height: int, top: int | None) -> Group:
    """Draw a source's latest window to fit a terminal. `top` limits the rows of each list."""
    name = Text(" panewise ", "bold reverse cyan")
    if source is None:
        return Group(_line(name), Text(), Text("Waiting for the first full window.", "dim"), Text(), _line(footer))
    width, room = min(width, WIDEST), max(3, height - FRAME_LINES)
    chosen = digest(board, source, top or height)
    window = chosen.window
    scope = "whole topic" if source.partition is None else f"partition {source.partition}"
    title = Text.assemble(name, (f" {printable(source.topic)}", "bold"), f" · {scope} · window {window.number:,}")
    if window.end_time is not None and 0 <= window.end_time < LAST_TIME:
        title.append(time.strftime(" · up to %Y-%m-%d %H:%M:%S", time.localtime(window.end_time / 1000)), "dim")
    alerts = Text("".join(f"{warning} · " for warning in warnings(window)), "bold yellow")
    return Group(
        _line(title),
        _line(Text.assemble(alerts, (" · ".join(facts(window)), "dim"))),
        Text(),
        _line(_singles(chosen, width)),
        _Lists(board, chosen, width).table(room),
        Text(),
        _line(footer),
    )


def sparkline(supports: Sequence[float | None]) -> str:
    """Draw a trend. Its scale spans at least half of its peak, so that noise does not look like change."""
    known = [support for support in supports if support]
    if not known:
        return ""
    low, peak = min(known), max(known)
    middle, span, steps = (low + peak) / 2, max(peak - low, peak / 2), len(LEVELS) - 1
    return "".join(LEVELS[round(steps * (0.5 + (one - middle) / span))] if one else "·" for one in supports)


def _line(text: Text) -> Text:
    text.no_wrap, text.overflow = True, "ellipsis"
    return text


def _singles(chosen: Digest, width: int) -> Text:
    """List as many single items as fit one line."""
    line = Text()
    for items in chosen.singles:
        entry = Text.assemble(
            "   " * bool(line), label(items), (f" {percent(chosen.window.support(items) or 0)}", "dim")
        )
        if line and line.cell_len + entry.cell_len > width:
            break
        line += entry
    return line


def _shares(room: int, wanted: list[int]) -> list[int]:
    """Deal rows out to the lists, two to the first for each that the others get."""
    given = [0] * len(wanted)
    for turn in [*range(len(wanted)), 0] * room:
        if sum(given) < room and given[turn] < wanted[turn]:
            given[turn] += 1
    return given


class _Lists:
    """The three lists, in one table so that their columns line up."""

    def __init__(self, board: Board, chosen: Digest, width: int) -> None:
        self.board, self.chosen, self.window = board, chosen, chosen.window
        self.bar_width = max(6, width // 7)
        self.trend_width = TREND_WINDOWS if width >= 100 else TREND_WINDOWS // 2
        # A narrow terminal loses the bars and the trends before it loses the names.
        figures = [7, 9, 8, self.bar_width, self.trend_width][: 5 if width >= 72 else 3]
        self.grid = Table.grid(padding=(0, 1))
        self.grid.add_column(width=max(8, width - sum(figures) - len(figures)), no_wrap=True, overflow="ellipsis")
        for index, size in enumerate(figures):
            self.grid.add_column(width=size, no_wrap=True, justify="right" if index < 3 else "left")

    def table(self, room: int) -> RenderableType:
        """Fill the table with as many rows as there is room for."""
        chosen, item = self.chosen, self.board.item
        room += 2 * (self.window.rules is None)
        rule_rows = 0 if self.window.rules is None else len(chosen.rules) or 1
        itemsets, movers, rules = _shares(room, [len(chosen.itemsets) or 1, len(chosen.movers) or 1, rule_rows])
        alone = self.window.counts.get((item,)) if item else None
        title = "Top itemsets" if item is None else f"Goes with {printable(item)}"
        self._heading(title, ITEMSETS, "share" if alone else "", "count", "support")
        for items in chosen.itemsets[:itemsets]:
            self._itemset(items, f"{self.window.counts[items] / alone:.0%}" if alone else "", ITEMSETS)
        self._none(chosen.itemsets, "Nothing is frequent here: try a lower --min-support.")
        self._heading("New and rising", MOVERS, "change", "count", "support")
        for mover in chosen.movers[:movers]:
            self._itemset(mover.items, change(mover), MOVERS)
        self._none(chosen.movers, "Nothing so far.")
        if self.window.rules is not None:
            self._heading("Rules", RULES, "lift", "count", "holds")
            for rule in chosen.rules[:rules]:
                name = Text.assemble(label(rule.antecedent), (" → ", RULES), label(rule.consequent))
                items = tuple(sorted(rule.antecedent + rule.consequent))
                self._row(name, f"{rule.lift:.1f}x", rule.transactions, rule.confidence, 1, items, RULES)
            self._none(chosen.rules, "None so far.")
        return self.grid

    def _heading(self, title: str, colour: str, *columns: str) -> None:
        self._add()
        self._add(Text(title, f"bold {colour}"), *(Text(column, "dim") for column in (*columns, "", "trend")))

    def _none(self, rows: Sequence[object], message: str) -> None:
        if not rows:
            self._add(Text(message, "dim"))

    def _itemset(self, items: Items, note: str, colour: str) -> None:
        share = self.window.support(items) or 0
        longest = self.window.support(self.chosen.itemsets[0] if self.chosen.itemsets else items) or 1
        self._row(Text(label(items, self.board.item)), note, self.window.counts[items], share, longest, items, colour)

    def _row(self, name: Text, note: str, count: int, share: float, longest: float, items: Items, colour: str) -> None:
        halves = max(1, round(2 * self.bar_width * min(1, share / longest)))
        trend = sparkline(self.board.trend(self.window.source, items)[-self.trend_width :])
        self._add(
            name,
            Text(note, f"bold {colour}"),
            Text(f"{count:,}"),
            Text(percent(share)),
            Text("━" * (halves // 2) + "╸" * (halves % 2), colour),
            Text(trend.rjust(self.trend_width), f"dim {colour}"),
        )

    def _add(self, *cells: Text) -> None:
        self.grid.add_row(*cells[: len(self.grid.columns)])
