"""Markdown tables and figures."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator


class Panel(NamedTuple):
    """One plot of a figure. Each line is a list of points."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Sequence[tuple[float, float]]]


def table(title: str, note: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a section with one table. Every column but the first is set to the right."""
    lines = [columns, ["---", *["---:"] * (len(columns) - 1)], *rows]
    cells = ([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in line] for line in lines)
    return f"### {title}\n\n{note}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells)


def figure(path: Path, caption: str, panels: Sequence[Sequence[Panel]], logarithmic: bool) -> str:
    """Save rows of plots with one legend, and return the Markdown that shows them from a page in the same folder."""
    drawing = Figure(figsize=(11, 0.5 + 2.3 * len(panels)), layout="constrained")
    grid = drawing.subplots(len(panels), len(panels[0]), squeeze=False)
    colours: dict[str, str] = {}
    handles = {}
    for axes, panel in zip(grid.flat, (panel for row in panels for panel in row), strict=True):
        for name, points in panel.lines.items():
            colour = colours.setdefault(name, f"C{len(colours)}")
            xs, ys = [x for x, _ in points], [y for _, y in points]
            (handles[name],) = axes.plot(xs, ys, color=colour, marker="." if len(points) < 10 else "")
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
        axes.set_title(panel.title, fontsize="medium")
        if logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
            axes.yaxis.set_major_formatter("{x:g}")
        else:
            axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    drawing.legend(handles.values(), handles.keys(), loc="outside upper center", ncols=len(handles), frameon=False)
    drawing.savefig(path, dpi=90)
    return f"![{caption}]({path.name})\n"


def rounded(value: float) -> str:
    """Return three significant digits, or a whole number."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
