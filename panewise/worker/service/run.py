"""Putting a worker together, running it, and taking it down."""

import gc
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from panewise.worker.events import EventOptions
from panewise.worker.events_decoder import Decoder
from panewise.worker.http import serve
from panewise.worker.metrics import Metrics
from panewise.worker.service.decoding import Decoding
from panewise.worker.service.differences import Table, differences
from panewise.worker.service.forwarded import signal, unpack
from panewise.worker.service.group import Group
from panewise.worker.service.lanes import Lanes
from panewise.worker.service.loop import Loop
from panewise.worker.service.options import WorkerOptions
from panewise.worker.service.outputs import prepare_outputs
from panewise.worker.service.recovery import Recovery
from panewise.worker.service.transactions import Transactions
from panewise.worker.service.window import WindowSetup
from panewise.worker.settings import Settings
from panewise.worker.warmup import warm_up

STALL_SECONDS = 30.0
"""A loop that has not turned for this long is unhealthy."""

log = logging.getLogger(__name__)


def run_worker(
    options: WorkerOptions,
    settings: Settings,
    events: EventOptions,
    stop: threading.Event,
    metrics: Metrics | None = None,
) -> None:
    """Work until `stop` is set or the input is idle, then commit and leave the group. Any thread may call this."""
    metrics = metrics or Metrics()
    decoder = Decoder(events)
    group: Group | None = None
    turned: float | None = None

    def healthy() -> bool:
        return turned is None or time.monotonic() - turned < STALL_SECONDS

    with ExitStack() as stack:
        stack.enter_context(serve(options.http, metrics, healthy, lambda: group is not None and group.joined))
        outputs = prepare_outputs(options)
        transactions = Transactions(options.cluster, options.group, outputs)
        decoding = Decoding(decoder, outputs.dead_letters, metrics)
        decode = decoding.forwarded if outputs.merge else decoding.events
        setup = WindowSetup(settings, options.input, decode, outputs.results, metrics)
        lanes = stack.enter_context(closing(Lanes(options, outputs, decoding, setup)))
        # Compile before joining, so that no partition waits for it.
        decoder.warm_up()
        warm_up(settings)
        if outputs.merge:
            unpack(signal(0))
        if outputs.changes:
            differences(Table.of({}), Table.of({}), b"", b"")
        stack.enter_context(_tuned_interpreter())
        group = stack.enter_context(closing(Group(options.cluster, options.group, options.sources)))
        recovery = Recovery(options, settings, events, outputs.changes)
        loop = stack.enter_context(closing(Loop(options, group, lanes, recovery, transactions, metrics)))
        log.info("reading topic %r into %r: joining group %r", options.input, options.output, options.group)
        while not stop.is_set():
            turned = time.monotonic()
            loop.turn()
            if options.exit_when_idle is not None and loop.idle(options.exit_when_idle):
                log.info("no records for %g s", options.exit_when_idle)
                break
        loop.finish()
    log.info("stopped, and left the group")


@contextmanager
def _tuned_interpreter() -> Iterator[None]:
    """Keep the collector off each batch's messages, and the allocator from unmapping each result."""
    thresholds = gc.get_threshold()
    # Once glibc has seen a block this large freed, it keeps freed memory for the next results instead of unmapping it.
    bytes(30 << 20)
    gc.freeze()
    gc.set_threshold(200_000, 10, 10)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
