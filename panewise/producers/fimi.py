"""FIMI files, a transaction a line with white space between items, and SPMF's additions to them."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from panewise.arrays import Bytes, Longs
from panewise.baskets import Baskets
from panewise.jit import leaf
from panewise.producers.batches import checked, without_empty_rows
from panewise.producers.source import NEWLINE, Block, Source

_SPACE, _TAB, _RETURN = b" \t\r"
_NAME = re.compile(rb"^@ITEM=([^=\n]+)=(.*)", re.MULTILINE)
_REMARK = re.compile(r"^(?:[#%][ \t#%].*|[#%]|@ITEM=.*)$", re.MULTILINE)
_SPMF_REMARK = re.compile(r"^[#%@].*", re.MULTILINE)
_NUMBERS = re.compile(r"[-\d\s:.]+")
_UTILITIES = re.compile(r"([\d \t]+):([-\d. \t]+):([-\d. \t]+)(?::[\d \t]+)?")


def read_fimi(source: Source) -> Iterator[Baskets]:
    """Yield a file's transactions. Blank lines and remarks are not transactions."""
    remark = remark_pattern(source.sample)
    utilities: bool | None = None
    declared: dict[str, str] = {}
    names: dict[str, str] = {}
    for data, line in source.blocks:
        if b"@" in data and (found := _NAME.findall(data)):
            declared.update((item.decode().strip(), name.decode().strip()) for item, name in found)
            names = {}
        if b"#" in data or b"%" in data or b"@" in data:
            data = remark.sub("", data.decode()).encode()
        if not data or data.isspace():
            continue
        if utilities is None:
            utilities = b":" in data and _has_utilities(data.decode())
        if utilities:
            data = re.sub(rb":.*", b"", data)
        if declared and not names:
            names = _unambiguous(declared)
        yield _transactions(source, Block(data, line), names)


def remark_pattern(sample: str) -> re.Pattern[str]:
    """Return what a remark is here: among numbers, any line opening with #, % or @; among words, #tags are items."""
    rest = _SPMF_REMARK.sub("", sample)
    return _SPMF_REMARK if "@ITEM=" in sample or (rest.strip() and _NUMBERS.fullmatch(rest)) else _REMARK


def split_words(data: bytes, bounds: Longs) -> Baskets:
    """Cut each `data[bounds[row]:bounds[row + 1]]` at ASCII white space. The limits are not checked."""
    text = np.frombuffer(bytearray(data), np.uint8)
    edges = np.empty(len(text) + len(bounds) + 1, np.int64)
    starts = np.zeros(len(bounds), np.int64)
    _find_edges(text, bounds, edges, starts)
    words = int(starts[-1])
    begins, ends = edges[0 : 2 * words : 2].copy(), edges[1 : 2 * words : 2].copy()
    return Baskets(text, begins, ends, np.arange(words, dtype=np.int32), starts)


def _transactions(source: Source, block: Block, names: dict[str, str]) -> Baskets:
    line_ends = np.flatnonzero(np.frombuffer(block.data, np.uint8) == NEWLINE)
    baskets = split_words(block.data, np.concatenate(([0], line_ends)))
    if names:
        baskets = Baskets.of([list(map(names.get, row, row)) for row in baskets.rows()])
    return without_empty_rows(checked(baskets, lambda row, problem: source.error(block.line + row, problem)))


def _has_utilities(text: str) -> bool:
    """Tell `items:total:utilities` rows from items that hold colons, such as times of day."""
    rows = [_UTILITIES.fullmatch(line) for line in text.lstrip().split("\n", 100)[:100] if line.strip()]
    fields = [[field.split() for field in row.groups()] for row in rows if row]
    return len(fields) == len(rows) and any(
        len(items) == len(values) and len(total) == 1 and (len(values) > 1 or values == total)
        for items, total, values in fields
    )


def _unambiguous(declared: dict[str, str]) -> dict[str, str]:
    """Add its id to a name that several ids share, so that they stay different items."""
    uses = Counter(declared.values())
    return {item: f"{name} ({item})" if name and uses[name] > 1 else name or item for item, name in declared.items()}


@leaf
def _find_edges(text: Bytes, bounds: Longs, edges: Longs, starts: Longs) -> None:
    """List where words begin and end, in turn. Word lengths are unpredictable, so no branch depends on a byte."""
    count = 0
    for row in range(len(bounds) - 1):
        inside = False
        for at in range(bounds[row], bounds[row + 1]):
            byte = text[np.uint64(at)]
            word = (byte != _SPACE) & ((byte < _TAB) | (byte > _RETURN))
            edges[np.uint64(count)] = at
            count += word != inside
            inside = word
        edges[count] = bounds[row + 1]
        count += inside
        starts[row + 1] = count >> 1
