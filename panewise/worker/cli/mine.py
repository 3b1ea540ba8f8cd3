"""`mine`: a file through the pipeline to standard output, one window at a time."""

import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path

import numpy as np

from panewise.baskets import Baskets
from panewise.producers.options import FileOptions
from panewise.worker.advice import limit_advice
from panewise.worker.cli.process import DONE, LIMITED, emit, say
from panewise.worker.encode import Result
from panewise.worker.events import EventOptions
from panewise.worker.events_files import read_transactions
from panewise.worker.extent import NO_TIME, OFFSET, TIME
from panewise.worker.logs import printable
from panewise.worker.pipeline import Pipeline
from panewise.worker.settings import Settings
from panewise.worker.view.figures import counted
from panewise.worker.view.formats import WRITERS
from panewise.worker.warmup import announce_compiling


def mine_file(path: str, layout: FileOptions, events: EventOptions, settings: Settings, format: str) -> int:
    """Print each window of a file, and return the exit code."""
    announce_compiling(say)
    name = "stdin" if path == "-" else printable(Path(path).name)
    batches = read_transactions(path, layout, events)
    # A thread that waits on a pipe could not be stopped.
    if path != "-" and os.path.isfile(path):
        batches = _read_ahead(batches)
    # A file that cannot be read is refused before anything more is compiled.
    first = list(islice(batches, 1))
    pipeline = Pipeline(settings, name, 0)
    write, sliding = WRITERS[format], settings.pane_size is not None
    windows = limited = itemsets = 0
    for result in _results(pipeline, chain(first, batches), sliding):
        for chunk in write(result, sliding):
            emit(chunk)
        sys.stdout.buffer.flush()
        windows += 1
        itemsets += result.size
        limited += result.header["limited"]
        if result.header["limited"] and limited == 1:
            say(limit_advice(result.header["window"], result.header["min_count"], settings.query))
    if limited > 1:
        say(f"{limited:,} of {windows:,} windows were limited")
    if windows and not itemsets and not limited:
        say("no itemset qualifies: lower the threshold, or use --top-k 20 to see the most frequent")
    if note := _shortfall(name, pipeline, settings, windows):
        say(note)
    return LIMITED if limited else DONE


def _read_ahead(batches: Iterator[Baskets]) -> Iterator[Baskets]:
    """Read each batch on a second thread while the one before it is in use. Both sides' kernels release the GIL."""
    with ThreadPoolExecutor(1) as reader:
        baskets = next(batches, None)
        while baskets is not None:
            coming = reader.submit(next, batches, None)
            yield baskets
            baskets = coming.result()


def _results(pipeline: Pipeline, batches: Iterable[Baskets], sliding: bool) -> Iterator[Result]:
    rows = window = 0
    for baskets in batches:
        origins = np.zeros((baskets.size, 3), np.int64)
        origins[:, OFFSET] = np.arange(rows, rows + baskets.size)
        origins[:, TIME] = NO_TIME
        rows += baskets.size
        pipeline.feed(baskets, origins)
        while pipeline.ready:
            pipeline.slide()
            if pipeline.full:
                yield pipeline.result(window)
                window += 1
    if rows and not sliding:
        pipeline.slide()
        yield pipeline.result(0)


def _shortfall(name: str, pipeline: Pipeline, settings: Settings, windows: int) -> str | None:
    """Say which rows of the file are in no result, or that it has next to none."""
    rows = pipeline.transactions + pipeline.queued
    if not rows:
        return f"{name} holds no transactions"
    if settings.pane_size is None:
        return f"{name} holds only one transaction: if that is its header, it has no data" if rows == 1 else None
    if not windows:
        return (
            f"{name} is too short to fill a window: it holds {counted(rows, 'transaction')} and a window needs "
            f"{settings.pane_size * settings.window_panes:,}; lower --pane-size or --window-panes, "
            "or leave both out to mine it whole"
        )
    if pipeline.queued:
        return f"{counted(pipeline.queued, 'row')} left over at the end: too few for a pane of {settings.pane_size:,}"
    return None
