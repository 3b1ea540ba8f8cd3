"""The TPT paper's other claims: least memory (Theorem 1), fastest updates, and fewest candidates (Theorem 2)."""

from collections.abc import Iterator
from functools import partial
from statistics import mean

from benchmarks.experiments.report import rounded, table
from benchmarks.experiments.runs import REPEATS, Runner, Stream, pipeline_feed
from benchmarks.experiments.tpt_times import SWEEPS
from benchmarks.race import timed
from benchmarks.rivals.cofi import Cofi, Cofi2
from benchmarks.rivals.cps_tree import CpsTree
from benchmarks.rivals.dst_tree import DstTree
from benchmarks.rivals.found import new_found
from benchmarks.rivals.tpt_tree import TptTree
from panewise.worker.pipeline import Pipeline
from panewise.worker.settings import Settings

_TREES = DstTree, CpsTree, TptTree


def _memory(stream: Stream) -> list[object]:
    items, panes = stream.items, stream.case.panes
    tpt = TptTree(items, panes, restructure=False)
    trees = DstTree(items, panes), CpsTree(items, panes, restructure=False), tpt
    for tree in trees:
        for pane in stream.panes:
            tree.slide(*pane)
        tree.prepare(stream.min_count)
    sizes = *(tree.bytes for tree in trees), tpt.bytes - tpt.table_bytes
    return [f"{stream.case.data}, {stream.case.pane_size} x {panes}", *(round(size / 1000) for size in sizes)]


def _update_times(stream: Stream, kind: type[DstTree | CpsTree | TptTree]) -> tuple[float, float]:
    """Return the mean seconds to slide a full window, and to slide it and make it ready for mining."""
    tree, panes = kind(stream.items, stream.case.panes), stream.case.panes
    times = [
        (timed(partial(tree.slide, *pane))[0], timed(partial(tree.prepare, stream.min_count))[0])
        for pane in stream.panes
    ][panes:]
    return mean(slide for slide, _ in times), mean(map(sum, times))


def _tuned_update_time(stream: Stream) -> float:
    """No window is mined, so the product builds no index: this is its tree alone."""
    pipeline, times = Pipeline(Settings(stream.case.pane_size, stream.case.panes), "bench", 0), []
    for baskets in stream.baskets:
        pipeline_feed(pipeline, baskets)
        times.append(timed(pipeline.slide)[0])
    return mean(times[stream.case.panes :])


def _updates(stream: Stream) -> list[object]:
    dst, cps, tpt = (min(_update_times(stream, kind) for _ in range(REPEATS)) for kind in _TREES)
    tuned = min(_tuned_update_time(stream) for _ in range(REPEATS))
    times = dst[0], cps[0], tpt[0], tuned, dst[1], tpt[1]
    return [stream.case.label, *(rounded(1000 * seconds) for seconds in times)]


def _candidates(stream: Stream) -> list[object]:
    tree, answers = TptTree(stream.items, stream.case.panes), (new_found(), new_found())
    seconds = dict.fromkeys((Cofi(stream.items), Cofi2(stream.items)), 0.0)
    for index, pane in enumerate(stream.panes, 1):
        tree.slide(*pane)
        if index >= stream.case.panes:
            ready = tree.prepare(stream.min_count)
            for miner, found in zip(seconds, answers, strict=True):
                found.size[0] = 0
                seconds[miner] += timed(partial(miner.mine, ready, stream.min_count, found))[0]
    held, generated = [miner.most_held for miner in seconds], [miner.generated for miner in seconds]
    return [stream.case.label, *held, *generated, *map(rounded, seconds.values())]


def sections(runner: Runner) -> Iterator[str]:
    """Yield a table for each claim."""
    memory, updates, candidates = [], [], []
    for sweep in SWEEPS:
        memory += [_memory(runner.stream(sweep.case._replace(panes=panes))) for panes in (3, 10)]
        updates.append(_updates(runner.stream(sweep.case)))
        candidates.append(_candidates(runner.stream(sweep.case)))
    yield table(
        "Tree memory (Theorem 1)",
        "Kilobytes in use at the last window. All three trees are in lexicographic order, as the theorem assumes.",
        ("Data, pane x panes", "DST-tree", "CPS-tree", "TPT-tree", "TPT-tree without its table"),
        memory,
    )
    yield table(
        "Update time alone",
        "Milliseconds to expire one pane and insert the next. The CPS-tree's time includes its restructuring. The last "
        "two columns add the work that the other trees put off until mining.",
        (
            "Data, pane x panes, support",
            "DST-tree",
            "CPS-tree",
            "TPT-tree",
            "Panewise's tree",
            "DST, ready",
            "TPT, ready",
        ),
        updates,
    )
    measures = "Most held", "Generated", "Seconds"
    yield table(
        "Candidates (Theorem 2)",
        "Both miners on the same TPT-tree, over the whole stream.",
        ("Data, pane x panes, support", *(f"{each}: {miner}" for each in measures for miner in ("COFI", "COFI2"))),
        candidates,
    )
