"""FIMI files, a transaction a line with white space between items, and SPMF's additions to them."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from panewise.arrays import Bytes, Longs
from panewise.baskets import Baskets
from panewise.jit import inner, leaf
from panewise.producers.batches import checked, of_spans, without_empty_rows
from panewise.producers.source import NEWLINE, Block, Source
from panewise.scanning import STRIDE, bytes_below, bytes_equal, padded
from panewise.vectors import lowest_bit, popcount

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


def split_lines(data: bytes) -> Baskets:
    """Cut lines that each end in a line feed at ASCII white space. The limits are not checked."""
    text = padded(data)
    # Pages that are never written cost nothing.
    begins, ends, starts = (np.empty(size + STRIDE, np.int64) for size in (len(data) // 2, len(data) // 2, len(data)))
    rows = _find_words(text, len(data), begins, ends, starts)
    return of_spans(text, begins[: starts[rows]], ends[: starts[rows]], starts[: rows + 1])


def _transactions(source: Source, block: Block, names: dict[str, str]) -> Baskets:
    baskets = split_lines(block.data)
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


@inner
def _list_bits(bits: int, at: int, out: Longs, size: int) -> int:
    """Append `at` plus the position of each set bit to the `size` numbers in `out`, and return the new size."""
    stop: int = size + popcount(bits)
    while size < stop:
        # Eight at a time, needed or not, since a branch on how many there are would be mispredicted.
        for index in range(8):
            out[size + index] = at + lowest_bit(bits | 1 << STRIDE)
            bits &= bits - 1
        size += 8
    return stop


@leaf
def _find_words(text: Bytes, size: int, begins: Longs, ends: Longs, starts: Longs) -> int:
    """List where each word begins and ends, and where each line's words start. Return the number of lines."""
    starts[0] = rows = carried = 0
    begun = ended = starts[0]  # A literal 0 would compile the callee a second time.
    for at in range(0, size, STRIDE):
        spaces = bytes_equal(text, at, _SPACE) | bytes_below(text, at, _RETURN + 1) & ~bytes_below(text, at, _TAB)
        words = ~spaces & (1 << min(STRIDE, size - at)) - 1
        follows_word = (words << 1 | carried) & (1 << STRIDE) - 1
        carried = words >> STRIDE - 1
        openings, breaks = words & ~follows_word, bytes_equal(text, at, NEWLINE)
        while breaks:
            rows += 1
            starts[rows] = begun + popcount(openings & (1 << lowest_bit(breaks)) - 1)
            breaks &= breaks - 1
        begun = _list_bits(openings, at, begins, begun)
        ended = _list_bits(follows_word & ~words, at, ends, ended)
    return rows
