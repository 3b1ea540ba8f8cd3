"""The TPT paper's figures 7 to 9: time against support, against panes processed, and against pane size."""

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from benchmarks.cases import Case
from benchmarks.experiments.report import Panel, figure, rounded, table
from benchmarks.experiments.runs import NAMES, TUNED, Run, Runner


class Sweep(NamedTuple):
    """A data set's usual case, and what is varied around it."""

    case: Case
    percents: tuple[str, ...]
    pane_sizes: tuple[int, ...]

    def by_support(self) -> list[Case]:
        return [self.case._replace(percent=percent) for percent in self.percents]

    def by_pane_size(self) -> list[Case]:
        return [self.case._replace(pane_size=size) for size in self.pane_sizes]


_PANE_SIZES = 1000, 2000, 3000, 4000
SWEEPS = (
    Sweep(Case("", "connect", 3000, 3, "90"), ("96", "93", "90", "87"), _PANE_SIZES),
    Sweep(Case("", "connect20", 3000, 3, "60"), ("80", "60", "40", "20"), _PANE_SIZES),
    Sweep(Case("", "kosarak prefix", 3000, 3, "0.4"), ("0.8", "0.4", "0.3", "0.2"), _PANE_SIZES),
    # This prefix has only 10,000 rows: one window of the paper's size.
    Sweep(Case("", "T40I10D100K prefix", 1000, 3, "2"), ("3", "2.5", "2", "1.5"), (500, 1000, 1500, 2000)),
)
_PUBLISHED = {3000: (761.578, 510.141), 1000: (2454.734, 1625.25)}
"""Seconds of DSP and of TPT on connect at 90%, by pane size."""


def _ratio(slower: Run, faster: Run) -> str:
    return "unknown" if slower.stopped or faster.stopped else f"{slower.total / faster.total:.2f}x"


def _headline(runner: Runner) -> str:
    rows = []
    for size, (dsp, tpt) in _PUBLISHED.items():
        runs = runner.runs(SWEEPS[0].case._replace(pane_size=size))
        ours = runs["DSP"], runs["TPT"], _ratio(runs["DSP"], runs["TPT"])
        tuned = runs[TUNED], _ratio(runs["DSP"], runs[TUNED])
        rows.append((f"{size} x 3", round(dsp), round(tpt), f"{dsp / tpt:.2f}x", *ours, *tuned))
    columns = "Pane x panes", "Paper: DSP", "Paper: TPT", "Paper: DSP / TPT", "DSP", "TPT", "DSP / TPT"
    note = "Seconds for connect at 90%. The paper ran Java on a 2.1 GHz Core i3, so only its ratios compare."
    return table("The TPT paper's headline", note, (*columns, TUNED, f"DSP / {TUNED}"), rows)


def _totals(runner: Runner, title: str, note: str, cases: list[Case]) -> str:
    rows = []
    for case in cases:
        runs = runner.runs(case)
        itemsets = median_low(size for size, _ in max((run.answers for run in runs.values()), key=len))
        rows.append((case.label, len(runner.stream(case).panes) - case.panes + 1, itemsets, *runs.values()))
    return table(title, note, ("Data, pane x panes, support", "Windows", "Median itemsets", *NAMES), rows)


def _progress(runner: Runner) -> str:
    rows = []
    for sweep in SWEEPS:
        runs = runner.runs(sweep.case)
        windows = max(len(run.seconds) for run in runs.values())
        for done in sorted({1, (windows + 1) // 2, windows}):
            times = (rounded(run.seconds[done - 1]) if done <= len(run.seconds) else run for run in runs.values())
            rows.append((sweep.case.label, done + sweep.case.panes - 1, *times))
    columns = "Data, pane x panes, support", "Panes", *NAMES
    return table("Time against panes processed", "Seconds from the start.", columns, rows)


def _panel(runner: Runner, title: str, label: str, cases: list[Case], x: Callable[[Case], float]) -> Panel:
    runs = {case: runner.runs(case) for case in cases}
    lines = {name: [(x(c), runs[c][name].total) for c in cases if not runs[c][name].stopped] for name in NAMES}
    return Panel(title, label, "seconds", lines)


def _panels(runner: Runner, sweep: Sweep) -> tuple[Panel, Panel, Panel]:
    case = sweep.case
    progress = {name: list(enumerate(run.seconds, case.panes)) for name, run in runner.runs(case).items()}
    title = f"{case.data}, {case.percent}%"
    return (
        _panel(runner, case.data, "support, %", sweep.by_support(), lambda each: float(each.percent)),
        Panel(title, "panes processed", "seconds", progress),
        _panel(runner, title, "pane size", sweep.by_pane_size(), lambda each: each.pane_size),
    )


def sections(runner: Runner, folder: Path) -> Iterator[str]:
    """Yield the tables, and a figure that is saved in `folder`."""
    runner.warm_up(SWEEPS[1].case)
    yield _headline(runner)
    panels = list(zip(*(_panels(runner, sweep) for sweep in SWEEPS), strict=True))
    yield figure(
        folder / "algorithms-tpt.png", "Time against support, panes processed and pane size", panels, logarithmic=True
    )
    note = "Seconds for the whole stream."
    yield _totals(runner, "Time against support", note, [case for sweep in SWEEPS for case in sweep.by_support()])
    yield _progress(runner)
    yield _totals(runner, "Time against pane size", note, [case for sweep in SWEEPS for case in sweep.by_pane_size()])
