"""A file's transactions under the event options: what the worker would make of it after `replay`."""

import logging
from collections.abc import Iterator

from panewise.baskets import Baskets
from panewise.errors import InputError
from panewise.producers.events import open_source, read_baskets
from panewise.producers.options import FileOptions
from panewise.producers.source import Source
from panewise.worker.events import EventOptions
from panewise.worker.events_decoder import Decoder

_REPORTED_LINES = 5

log = logging.getLogger(__name__)


def read_transactions(path: str, file: FileOptions, events: EventOptions) -> Iterator[Baskets]:
    """Yield the transactions of a file, or of standard input for "-". Bad JSON lines are left out and logged."""
    decoder = Decoder(events)
    picks = bool(events.items or events.where)
    source, kind = open_source(path, file, "jsonl" if picks else "fimi")
    if kind == "jsonl":
        yield from _decoded(source, decoder)
    elif picks:
        raise InputError(
            f"--items and --where look into JSON events, but {source.name} is read as --input-format {kind}"
        )
    else:
        yield from map(decoder.exclude, read_baskets(source, kind))


def _decoded(source: Source, decoder: Decoder) -> Iterator[Baskets]:
    problems: list[InputError] = []
    good = bad = filtered = 0
    for data, line in source.blocks:
        decoded = decoder.decode([value if value.strip() else None for value in data.split(b"\n")[:-1]])
        problems += [source.error(line + index, why) for index, why in decoded.bad[: _REPORTED_LINES - len(problems)]]
        good += decoded.baskets.size
        bad += len(decoded.bad)
        filtered += decoded.filtered
        if decoded.baskets.size:
            yield decoded.baskets
    if bad and not good:
        raise problems[0]
    for problem in problems:
        log.warning("%s", problem)
    if bad:
        log.warning(
            "%s: left out %d bad %s of %d", source.name, bad, "record" if bad == 1 else "records", good + bad + filtered
        )
    if filtered:
        log.log(
            logging.INFO if good else logging.WARNING,
            "%s: --where left out %d of %d events",
            source.name,
            filtered,
            good + bad + filtered,
        )
