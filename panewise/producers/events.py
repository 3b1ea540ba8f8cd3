"""Files as transactions, and as the Kafka values that stand for them."""

from collections.abc import Iterator

import numpy as np
import orjson

from panewise.baskets import Baskets
from panewise.errors import InputError
from panewise.producers.batches import joined
from panewise.producers.fimi import read_fimi
from panewise.producers.options import FileOptions
from panewise.producers.shapes import check_shape
from panewise.producers.source import Source
from panewise.producers.tables import read_basket, read_long, read_onehot

_READERS = {"fimi": read_fimi, "basket": read_basket, "long": read_long, "onehot": read_onehot}
_OPENING, _CLOSING = b'{"items":["', b'"]}\n'
_PLAIN = bytes(set(range(ord(" "), 256)) - set(b'"\\'))
"""The bytes that JSON does not escape."""


def open_source(path: str, file: FileOptions, otherwise: str = "fimi") -> tuple[Source, str]:
    """Open a file, and return it with its format. Refuse options that do not fit, and a file of another shape."""
    kind = file.format_of(path, otherwise)
    if kind in ("fimi", "jsonl") and (file.separator or file.basket_columns or file.item_column):
        raise InputError(
            f"--separator and the column options are for --input-format basket, long and onehot, not {kind}"
        )
    if kind == "onehot" and file.item_column:
        raise InputError("--item-column is not for --input-format onehot, in which each column is an item")
    source = Source(path, file)
    if not file.input_format:
        check_shape(source, kind)
    return source, kind


def read_baskets(source: Source, kind: str) -> Iterator[Baskets]:
    """Yield the transactions of a file in any format but `jsonl`."""
    return (baskets for baskets in _READERS[kind](source) if baskets.size)


def read_events(path: str, file: FileOptions) -> Iterator[list[bytes]]:
    """Yield a Kafka value for each transaction of a file. JSON lines pass as they are."""
    source, kind = open_source(path, file)
    if kind == "jsonl":
        yield from (list(filter(bytes.strip, block.data.split(b"\n"))) for block in source.blocks)
    else:
        yield from map(_events_of, read_baskets(source, kind))


def event_of(names: list[str]) -> bytes:
    """Return a transaction as `{"items": [...]}`."""
    # orjson leaves spare room in each result, which a copy sheds.
    return bytes(memoryview(orjson.dumps({"items": names})))


def _events_of(baskets: Baskets) -> list[bytes]:
    """Return `event_of` each transaction."""
    lengths = np.diff(baskets.starts)
    data = joined(baskets, b'","', _OPENING, _CLOSING)
    # Each item brings two quotes, and each row a line feed and the quotes of its key. Any more need escaping.
    if len(data.translate(None, _PLAIN)) > 2 * np.maximum(lengths, 1).sum() + 3 * baskets.size:
        return list(map(event_of, baskets.rows()))
    return (data if lengths.all() else data.replace(b'[""]', b"[]")).split(b"\n")[:-1]
