"""Repeat both papers' experiments. Print the tables, and write them and their figures into docs/algorithms.md."""

import argparse
import gc
import platform
import re
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from benchmarks.experiments import tifim_paper, tpt_theorems, tpt_times
from benchmarks.experiments.runs import QUICK_SECONDS, REPEATS, Runner
from benchmarks.rivals.prefix_tree import ROOM

PAGE = Path(__file__).parents[2] / "docs" / "algorithms.md"
BEGIN, END = "<!-- begin: written by python -m benchmarks.experiments -->", "<!-- end -->"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.*)", info.read_text(), re.MULTILINE) if info.exists() else None
    return model[1] if model else platform.machine()


def _sections(runner: Runner, folder: Path) -> Iterator[str]:
    part = "" if runner.most_windows == sys.maxsize else f" Only the first {runner.most_windows} windows were run."
    yield (
        f"Measured in CPU time on one core ({_processor()}), with Python {platform.python_version()} and numba "
        f"{version('numba')}, once compiled. A run goes from panes in memory to each window's itemsets in memory. One "
        f"that takes under {QUICK_SECONDS} s is the fastest of up to {REPEATS}. A run is stopped after "
        f'{runner.limit:g} s, or as "out of room" at {ROOM:,} candidates or itemsets at once, and its total is then '
        f"left out of the plots. All systems agreed on each window's number of itemsets and on the sum of their "
        f"counts.{part}\n"
    )
    yield from tpt_times.sections(runner, folder)
    yield from tpt_theorems.sections(runner)
    yield from tifim_paper.sections(folder)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.experiments", description=__doc__)
    parser.add_argument("--limit", type=float, default=30, help="seconds for one system on one stream (default: 30)")
    parser.add_argument("--windows", type=int, default=sys.maxsize, help="run only so many windows of each stream")
    parser.add_argument("--page", type=Path, default=PAGE, help="a copy of the page to write to instead")
    arguments = parser.parse_args()
    if arguments.windows < 2:
        parser.error("--windows must be at least 2")
    if not re.search(f"{BEGIN}.*{END}", arguments.page.read_text(), re.DOTALL):
        parser.error(f"{arguments.page} has no section from {BEGIN} to {END}")
    gc.disable()
    sections = []
    for section in _sections(Runner(arguments.limit, arguments.windows), arguments.page.parent):
        print(section, flush=True)
        sections.append(section)
    before, _, rest = arguments.page.read_text().partition(BEGIN)
    arguments.page.write_text("\n".join([before + BEGIN + "\n", *sections, END + rest.partition(END)[2]]))


if __name__ == "__main__":
    main()
