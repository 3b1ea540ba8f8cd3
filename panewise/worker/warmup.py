"""Compiling the kernels before they are needed, and saying so."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numba.core import event

from panewise.baskets import Baskets
from panewise.miners.query import Query
from panewise.worker.pipeline import Pipeline
from panewise.worker.settings import Settings

_event: Any = event


def announce_compiling(say: Callable[[str], None]) -> None:
    """Call `say` once, when the first kernel turns out not to be in the cache."""

    class Announcer(_event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                say("compiling for this CPU: up to half a minute, and cached for next time")

        def on_end(self, _: object) -> None:
            pass

    _event.register("numba:compile", Announcer())


def warm_up(settings: Settings) -> None:
    """Compile or load the kernels of a pipeline, by sliding over a few made-up panes, dense and sparse."""
    dense = [["a", "b", "c", "d", "e", "f", "g", f"h{row // 16}"][row % 3 :] for row in range(80)]
    drifting = [[str(row // 8), str(row % 50), str(row % 70 + row // 70 * 100)] for row in range(400)]
    scattered = [[str(row // 2), str(row // 3)] for row in range(400)]
    plain, closed = Query(min_count=2), Query(min_count=2, kind="closed")
    with_rules = replace(closed, rules=settings.query.rules)
    for rows, query in (dense, closed), (dense, with_rules), (drifting, closed), (scattered, plain):
        pipeline = Pipeline(replace(settings, pane_size=len(rows) // 5, window_panes=3, query=query), "", 0)
        pipeline.feed(Baskets.of(rows), np.zeros((len(rows), 3), np.int64))
        while pipeline.ready:
            pipeline.slide()
            result = pipeline.result(0)
            result.parts()
            result.lines([b""] * len(result.names), b"", b"", b"", b"")
