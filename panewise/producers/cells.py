"""A kernel that cuts CSV into trimmed cells, with no Python object for a cell.

It reads what Python's `csv` module does with `strict` and `skipinitialspace`, and allows spaces after a closing quote.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Longs, starts_of
from panewise.baskets import Baskets
from panewise.jit import inner, leaf
from panewise.producers.batches import of_spans
from panewise.producers.dialect import Row, Table
from panewise.producers.source import MAX_LINE, NEWLINE
from panewise.scanning import STRIDE, bytes_equal, padded, same_bytes, word_at
from panewise.vectors import lowest_bit

MAX_CELL = 1 << 17
"""Characters in one cell. This stops a stray quote from swallowing the file."""

_QUOTE, _SPACE, _COMMA, _SEMICOLON, _BAR = b'" ,;|'
_IS_SPACE = np.strings.isspace(np.arange(0x3001, dtype=np.uint32).view("U1"))
"""By code point, up to the last that is white space."""
_FINE, _UNCLOSED, _TEXT_AFTER_QUOTE, _TOO_LONG = range(4)
_PROBLEMS = {
    _UNCLOSED: "unexpected end of data",
    _TEXT_AFTER_QUOTE: "{!r} expected after '\"'",
    _TOO_LONG: f"field larger than field limit ({MAX_CELL})",
}
_QUOTING = 'a cell that opens with " must close with one, and double any inside it'


class Cells(NamedTuple):
    """Rows that are not blank. Row `r` has the cells from `starts[r]`, and cell `c` is `text[begins[c]:ends[c]]`."""

    text: Bytes
    begins: Longs
    ends: Longs
    starts: Longs
    widths: Longs
    """By row: its cells up to the last that is not empty."""
    lines: Longs
    """By row: the line on which it begins."""

    def cell(self, index: int) -> str:
        """Return one cell."""
        return self.text[self.begins[index] : self.ends[index]].tobytes().decode()

    def column(self, column: int) -> tuple[Longs, Longs]:
        """Return where each row's cell in a column begins and ends. It is empty in a row that is too short."""
        places = self.starts[:-1] + column
        begins, ends = self.begins.take(places, mode="clip"), self.ends.take(places, mode="clip")
        return begins, np.where(self.widths > column, ends, begins)

    def listed_in(self, column: int) -> Baskets:
        """Return the parts of a column's cells between `,`, `;` and `|`, trimmed. Some may be empty."""
        begins, ends = self.column(column)
        room = int((ends - begins).sum()) + len(begins)
        part_begins, part_ends = np.empty((2, room), np.int64)
        starts = np.zeros_like(self.starts)
        _cut_lists(self.text, begins, ends, part_begins, part_ends, starts)
        return of_spans(self.text, part_begins[: starts[-1]], part_ends[: starts[-1]], starts)


class _Layout(NamedTuple):
    separator: int
    """Its UTF-8 bytes, as `word_at` gives them."""
    separator_bytes: int
    header: Bytes
    header_bounds: Longs


def read_cells(table: Table, header: Row | None = None) -> Iterator[Cells]:
    """Yield the rows below `header`, but for repeats of it, as in joined files. No row waits for a later line."""
    mark, names = table.separator.encode(), [name.encode() for name in header or ()]
    bounds = starts_of(np.fromiter(map(len, names), np.int64))
    layout = _Layout(int.from_bytes(mark, "little"), len(mark), padded(b"".join(names)), bounds)
    above, rest, line, problem = bool(header), b"", table.source.first_line, _FINE
    for data in _lines_of(table):
        data = rest + data
        cells = Cells(padded(data), *(np.empty(len(data) + 1, np.int64) for _ in range(5)))
        rows, done, line, above, problem = _cut_rows(layout, len(data), line, above, cells)
        if rows and not above:
            text, begins, ends, starts, widths, lines = cells
            size = starts[rows]
            yield Cells(text, begins[:size], ends[:size], starts[: rows + 1], widths[:rows], lines[:rows])
        rest = data[done:]
        if problem > _UNCLOSED or len(rest) > MAX_LINE:
            break
    if problem:
        raise table.source.error(line, f"not CSV: {_PROBLEMS[problem].format(table.separator)}; {_QUOTING}")


def _lines_of(table: Table) -> Iterator[bytes]:
    declaration = table.declaration.encode()
    for data, line in table.source.blocks:
        yield data.removeprefix(declaration) if line == table.source.first_line else data


@inner
def _space_width(text: Bytes, at: int) -> int:
    """Return the bytes in the character at `at` if it is white space, or else 0."""
    point, width = text[at], 1
    if point >= 0xE0:
        point, width = (point & 0x1F) << 12 | (text[at + 1] & 0x3F) << 6 | text[at + 2] & 0x3F, 3
    elif point >= 0xC0:
        point, width = (point & 0x1F) << 6 | text[at + 1] & 0x3F, 2
    return width if point < len(_IS_SPACE) and _IS_SPACE[point] else 0


@inner
def _trimmed(text: Bytes, begin: int, end: int) -> tuple[int, int]:
    """Return a span as `str.strip` would leave it."""
    if begin == end or (_SPACE < text[begin] < 0x80 and _SPACE < text[end - 1] < 0x80):
        return begin, end
    while begin < end and _space_width(text, begin):
        begin += _space_width(text, begin)
    last = end - 1
    while last >= begin:
        if text[last] & 0xC0 != 0x80:
            if not _space_width(text, last):
                break
            end = last
        last -= 1
    return begin, end


@inner
def _next(text: Bytes, at: int, byte: int) -> int:
    """Return where the next `byte` or line feed is."""
    while True:
        found: int = bytes_equal(text, at, byte) | bytes_equal(text, at, NEWLINE)
        if found:
            return at + int(lowest_bit(found))
        at += STRIDE


@inner
def _ends_cell(layout: _Layout, text: Bytes, at: int) -> bool:
    """Tell whether a separator or a line feed is at `at`."""
    separator = word_at(text, at, layout.separator_bytes) == np.uint64(layout.separator)
    return bool(separator | (text[at] == NEWLINE))


@inner
def _unquote(text: Bytes, at: int, size: int) -> tuple[int, int, int]:
    """Undouble the quotes of the cell whose text begins at `at`, in place.

    Return where that text now ends, where the closing quote is, or `size` if there is none, and the line feeds passed.
    """
    end = at = _next(text, at, _QUOTE)
    breaks = 0
    while at < size:
        byte = text[at]
        if byte == _QUOTE:
            if text[at + 1] != _QUOTE:
                break
            at += 1
        text[end] = byte
        breaks += byte == NEWLINE
        end += 1
        at += 1
    return end, at, breaks


@inner
def _characters(text: Bytes, begin: int, end: int) -> int:
    count = 0
    while begin < end:
        count += text[begin] & 0xC0 != 0x80
        begin += 1
    return count


@inner
def _cut_cell(layout: _Layout, text: Bytes, at: int, size: int) -> tuple[int, int, int, int, int]:
    """Return the span of the cell at `at`, where the mark that ends it is, its line feeds, and its problem."""
    while text[at] == _SPACE:
        at += 1
    begin, breaks, problem = at, 0, _FINE
    if text[at] != _QUOTE:
        at = _next(text, at, layout.separator)
        while layout.separator_bytes > 1 and not _ends_cell(layout, text, at):
            at = _next(text, at + 1, layout.separator)
        end = at
    else:
        begin += 1
        end, at, breaks = _unquote(text, begin, size)
        at += 1
        while layout.separator != _SPACE and text[at] == _SPACE:
            at += 1
        if at > size:
            problem = _UNCLOSED
        elif not _ends_cell(layout, text, at):
            problem = _TEXT_AFTER_QUOTE
    if end - begin > MAX_CELL and _characters(text, begin, end) > MAX_CELL:
        problem = _TOO_LONG
    return begin, end, at, breaks, problem


@inner
def _is_header(layout: _Layout, cells: Cells, first: int, width: int) -> bool:
    bounds = layout.header_bounds
    if width != len(bounds) - 1:
        return False
    for column in range(width):
        begin, end = cells.begins[first + column], cells.ends[first + column]
        if not same_bytes(cells.text, begin, end, layout.header, bounds[column], bounds[column + 1]):
            return False
    return True


@leaf
def _cut_rows(layout: _Layout, size: int, line: int, above: bool, out: Cells) -> tuple[int, int, int, bool, int]:
    """Cut `size` bytes of whole lines, up to the first row with a problem.

    Return the rows, the position and the line after them, whether they are still `above` the header, and the problem.
    """
    text = out.text
    out.starts[0] = rows = 0
    done = first = out.starts[0]  # A literal 0 would compile each callee a second time.
    while done < size:
        at, cell, filled, lines = done, first, first, 1
        while True:
            begin, end, at, breaks, problem = _cut_cell(layout, text, at, size)
            if problem:
                return rows, done, line, above, problem
            begin, end = _trimmed(text, begin, end)
            out.begins[cell], out.ends[cell] = begin, end
            cell += 1
            filled = cell if end > begin else filled
            lines += breaks
            if text[at] == NEWLINE:
                break
            at += layout.separator_bytes
        if filled > first and not _is_header(layout, out, first, filled - first):
            out.widths[rows], out.lines[rows], out.starts[rows + 1] = filled - first, line, cell
            rows, first = rows + 1, cell
        elif filled > first and above:
            above, rows, first = False, 0, out.starts[0]
        done, line = at + 1, line + lines
    return rows, done, line, above, _FINE


@leaf
def _cut_lists(text: Bytes, begins: Longs, ends: Longs, part_begins: Longs, part_ends: Longs, starts: Longs) -> None:
    size = 0
    for row in range(len(begins)):
        begin = begins[row]
        for at in range(begin, ends[row] + 1):
            byte = text[at]
            if at == ends[row] or byte == _COMMA or byte == _SEMICOLON or byte == _BAR:
                part_begins[size], part_ends[size] = _trimmed(text, begin, at)
                size += 1
                begin = at + 1
        starts[row + 1] = size
