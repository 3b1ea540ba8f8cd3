"""Whole commands against their targets, start-up included. `commands_sweep` times every option."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

PANEWISE = (sys.executable, "-m", "panewise")
PEER = (sys.executable, str(Path(__file__).with_name("commands_peer.py")))
MILLION_ROWS = {
    "T10I4 at 0.1%": ("--seed 11", 1000),
    "T10I4 at 1%": ("--seed 11", 10_000),
    "T8I4 over 50,000 items at 0.05%": ("--seed 12 --length 8 --distinct-items 50000 --patterns 10000", 500),
}
"""`generate`'s options, and the minimum count."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s CPU, {self.peak_megabytes:.0f} MB)"


def cost(command: Sequence[object], output: Path, **variables: str) -> Cost:
    """Run a command with its standard output in a file. Exit code 3, a limited window, is no failure."""
    with output.open("wb") as out, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=errors, env=os.environ | variables)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 3):
            errors.seek(0)
            raise SystemExit(f"{command} failed: {errors.read().decode()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def median(command: Sequence[object], output: Path, runs: int) -> Cost:
    return sorted(cost(command, output) for _ in range(runs))[runs // 2]


def generated(path: Path, rows: int, options: str) -> Path:
    cost([*PANEWISE, "generate", "--transactions", rows, *options.split()], path)
    return path


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _under(name: str, measured: Cost, limit: float) -> None:
    row(name, measured, "", f"under {limit:g} s", "yes" if measured.seconds < limit else "NO")


def _itemsets(path: Path) -> set[frozenset[str]]:
    return {frozenset(line.split()) for line in path.read_text().splitlines()}


def _against_pyfim(name: str, path: Path, min_count: int) -> None:
    """Compare with the fastest of the script's variants, and check that the answers are the same."""
    our_output, their_output = path.with_name("ours"), path.with_name("theirs")
    ours = median([*PANEWISE, "mine", path, "--min-count", min_count, "--format", "fimi"], our_output, 3)
    variants = product(("fpgrowth", "eclat"), ("bytes", "int"))
    theirs, (algorithm, _) = min((cost([*PEER, path, min_count, *one], their_output), one) for one in variants)
    if _itemsets(our_output) != _itemsets(their_output):
        raise SystemExit(f"{name}: the answers differ")
    ratio = theirs.seconds / ours.seconds
    against = f"{algorithm}: {theirs}, **{ratio:.1f}x**"
    row(f"`mine`, a million rows as one window, {name}", ours, against, "2x", "yes" if ratio >= 2 else "NO")


def main() -> None:
    # An installed package has its bytecode. A clone under PYTHONDONTWRITEBYTECODE would compile it at every start.
    compileall.compile_dir(Path(__file__).parents[1] / "panewise", quiet=1)
    row("Command", "Panewise", "A script with PyFIM", "Target", "Met")
    row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        output, small = folder / "output", generated(folder / "small.dat", 1000, "--seed 10")
        mine, demo = [*PANEWISE, "mine", small], [*PANEWISE, "demo"]
        _under("The first `mine`, which compiles", cost(mine, output, NUMBA_CACHE_DIR=str(folder / "cache")), 45)
        cost([*demo, "--duration", 0.1], output)
        row("`--help`", median([*PANEWISE, "--help"], output, 5), "", "", "")
        _under("`mine`, 1,000 rows", median(mine, output, 5), 1)
        for case, (options, min_count) in MILLION_ROWS.items():
            _against_pyfim(case, generated(folder / "large.dat", 1_000_000, options), min_count)
        _under("`demo`", cost(demo, output), 30)


if __name__ == "__main__":
    main()
