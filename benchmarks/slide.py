"""The slide benchmark: from one decoded pane to that window's encoded result, against the fastest batch miner."""

import argparse
import tracemalloc
from pathlib import Path
from statistics import geometric_mean, mean, median

from benchmarks.cases import CASES, Case
from benchmarks.race import NO_BOUND, Race, panes_of, race, slides
from panewise.miners.query import Query

GROUPS = list(dict.fromkeys(case.group for case in CASES))


def _query(case: Case) -> Query:
    return Query(min_support=case.support, max_itemsets=NO_BOUND)


def _target(case: Case) -> int:
    return {"short": 3, "long": 8 if case.data == "connect" else 20, "million": 100}.get(case.group, 2)


def _peak_megabytes(case: Case) -> float:
    """Return the most that a pipeline ever has allocated, whether touched or not. Kernels allocate nothing."""
    panes = list(panes_of(case))
    tracemalloc.start()
    for _ in slides(case, _query(case), panes):
        pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _summarise(races: dict[Case, Race]) -> None:
    groups = {group: [result for case, result in races.items() if case.group == group] for group in GROUPS}
    print("\n| Measure | Target | Measured |\n|---|---|---|")
    if groups["short"] and groups["long"]:
        ratio = geometric_mean(result.ratio for result in groups["short"] + groups["long"])
        print(f"| Short and long, geometric mean | at least 10x | {ratio:.1f}x |")
    if groups["growth"] and groups["million"]:
        growth = mean(groups["million"][0].ours) / mean(groups["growth"][0].ours)
        print(f"| A slide at 1000 panes against one at 100 | at most 1.5x | {growth:.2f}x |")
    for case, result in races.items():
        if case.group == "million":
            print(
                f"| Peak memory of the million-transaction window | at most 400 MB | {_peak_megabytes(case):.0f} MB |"
            )
        if case.group == "drift":
            worst = f"{1000 * max(result.ours):.1f} ms against {1000 * max(result.theirs):.1f} ms"
            print(f"| Worst slide: {case.data} | no slower than the peer's | {worst} |")


def _plot(races: dict[Case, Race], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1 + 0.3 * len(races)), layout="constrained")
    axes = figure.subplots()
    labels = [case.label for case in races]
    colours = [f"C{GROUPS.index(case.group)}" for case in races]
    axes.bar_label(
        axes.barh(labels, [result.ratio for result in races.values()], color=colours), fmt="%.1fx", padding=12
    )
    axes.scatter([_target(case) for case in races], labels, color="black", marker="|", s=200, label="target", zorder=3)
    axes.set(xscale="log", xlim=(0.8, 2000), xlabel="times as fast as the fastest peer, per slide")
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["short", "long"], help=f"any of {', '.join(GROUPS)}; or all")
    parser.add_argument("--plot", type=Path, help="save a bar chart here")
    arguments = parser.parse_args()
    print("| Group | Case | Itemsets | First window, ms | Slide, ms | Peer, ms | Fastest peer | Ratio | Target |")
    print("|---|---|---:|---:|---:|---:|---|---:|---:|")
    races = {}
    for case in CASES:
        if {case.group, "all"} & set(arguments.groups):
            races[case] = result = race(case, _query(case))
            times = " | ".join(
                f"{1000 * value:.2f}" for value in (result.first, mean(result.ours), mean(result.theirs))
            )
            figures = f"{median(result.itemsets):,.0f} | {times} | {result.peer} | {result.ratio:.1f}x"
            print(f"| {case.group} | {case.label} | {figures} | {_target(case)}x |", flush=True)
    _summarise(races)
    if arguments.plot:
        _plot(races, arguments.plot)


if __name__ == "__main__":
    main()
