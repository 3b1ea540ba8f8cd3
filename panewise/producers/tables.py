"""The three shapes of CSV: a basket a line, a line an item, and a 0/1 column an item."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, count
from operator import itemgetter
from struct import Struct
from typing import Any

import numpy as np

from panewise.arrays import Ints, Longs, starts_of
from panewise.baskets import Baskets
from panewise.errors import InputError
from panewise.producers.batches import checked, quoted, without_empty_rows, without_names
from panewise.producers.cells import Row, Rows, Table, flag, trimmed
from panewise.producers.headers import has_id_column, header_row, listed, looks_like_header
from panewise.producers.source import Source

_LIST_MARKS = re.compile(r"[,;|]")
_NOT_AN_ID = re.compile(r"\W*(?:(?:grand |sub)?totals?\W*)?", re.IGNORECASE)


class _Numbering:
    """Numbers values in the order of their first appearance."""

    def __init__(self) -> None:
        self.numbers: defaultdict[Any, bytes] = defaultdict(map(Struct("i").pack, count()).__next__)
        """Each number is held as its four bytes: joining these is faster than converting Python integers."""

    def of(self, values: Iterable[Hashable]) -> Ints:
        """Return the number of each value."""
        return np.frombuffer(b"".join(map(self.numbers.__getitem__, values)), np.int32)


class _Columns:
    """Where a table's header is, and which columns the options name."""

    def __init__(self, table: Table, header_needed: bool = False) -> None:
        self._table = table
        options = table.source.options
        wanted = [*options.basket_columns, *filter(None, [options.item_column])]
        # The header is the first row with all the names. Anything above it is a title.
        named = (row for row in table.sample if all(self._position(row, name) is not None for name in wanted))
        self.header: Row | None = next(named, None) if wanted else None
        if all(name.isdecimal() for name in wanted):
            top = header_row(table.sample)
            self.header = table.sample[top] if header_needed or looks_like_header(table.sample[top:]) else None
        elif self.header is None:
            self.header = table.sample[header_row(table.sample)]
        self.baskets = [self._index("--basket-column", name) for name in options.basket_columns]
        self.item = self._index("--item-column", options.item_column) if options.item_column else None
        if self.item in self.baskets:
            raise InputError("--item-column and --basket-column must name different columns")

    def body(self) -> Iterator[Rows]:
        """Yield the rows below the header. Repeats of it, as in joined files, become blank rows."""
        header = self.header
        raw_header = None
        for batch in self._table.batches():
            if header and not raw_header:
                for index, row in enumerate(batch.rows):
                    if trimmed(row) == header:
                        raw_header = row
                        batch = Rows(batch.rows[index + 1 :], batch.line_of(index + 1))
                        break
                else:
                    continue
            if raw_header in batch.rows:
                batch = batch._replace(rows=[[] if row == raw_header else row for row in batch.rows])
            yield batch

    def _index(self, option: str, name: str) -> int:
        index = self._position(self.header or [], name)
        if index is None and name.isdecimal() and 0 < int(name[:9]) <= max(map(len, self._table.sample)):
            index = int(name) - 1
        if index is None:
            columns = listed(self.header or self._table.sample[0])
            raise InputError(f"{option} {quoted(name)}: {self._table.source.name} has no such column, only {columns}")
        if (
            self.header
            and index < len(self.header)
            and self.header.count(self.header[index]) > 1
            and not name.isdecimal()
        ):
            raise InputError(f"{option} {quoted(name)}: {self._table.source.name} has two such columns; give a number")
        return index

    @staticmethod
    def _position(row: Row, name: str) -> int | None:
        if name in row:
            return row.index(name)
        loose = [re.sub(r"[\s_-]", "", cell).casefold() for cell in (*row, name)]
        index = loose.index(loose[-1])
        return index if index < len(row) else None


def read_basket(source: Source) -> Iterator[Baskets]:
    """Yield a basket for each row. Named basket columns are not items, and an item column holds a list of them."""
    table = Table(source)
    has_columns = source.options.basket_columns or source.options.item_column
    columns = _Columns(table) if has_columns and not table.is_blank() else None
    for batch in columns.body() if columns else table.batches():
        rows = batch.rows
        if columns and columns.item is not None:
            rows = [_LIST_MARKS.split(row[columns.item]) if len(row) > columns.item else [] for row in rows]
        elif columns:
            rows = [[cell for index, cell in enumerate(row) if index not in columns.baskets] for row in rows]
        starts = starts_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        baskets = _named(chain.from_iterable(rows), np.arange(starts[-1], dtype=np.int32), starts)
        yield without_empty_rows(_checked_rows(source, batch, baskets))


def read_long(source: Source) -> Iterator[Baskets]:
    """Yield the baskets in the order of their first lines. All are held until the file ends."""
    table = Table(source)
    if table.is_blank():
        return
    if not (source.options.basket_columns and source.options.item_column):
        columns_found = listed(table.sample[header_row(table.sample)])
        raise InputError(
            f"--input-format long needs --basket-column and --item-column; {source.name} has {columns_found}"
        )
    columns = _Columns(table)
    assert columns.item is not None
    width = len(columns.header or max(table.sample, key=len))
    keys, cells = _Numbering(), _Numbering()
    owners, items = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    for batch in columns.body():
        rows = batch.rows
        parts = _key_parts(rows, columns.baskets, columns.item, width)
        if parts is None:
            rows = [row for index, row in enumerate(rows) if _is_line(source, batch, index, columns, width)]
            parts = [[row[column].strip() for row in rows] for column in columns.baskets]
        owners.append(keys.of(zip(*parts, strict=True) if len(parts) > 1 else parts[0]))
        items.append(cells.of(map(itemgetter(columns.item), rows)))
    owner = np.concatenate(owners)
    baskets = _named(
        cells.numbers, np.concatenate(items)[np.argsort(owner, kind="stable")], starts_of(np.bincount(owner))
    )

    def error(row: int, problem: str) -> InputError:
        return InputError(f"{source.name}, basket {quoted(str(list(keys.numbers)[row]))}: {problem}")

    baskets = checked(baskets, error)
    # A row of totals or of units has no item. Any other id without one is an empty basket.
    lengths = np.diff(baskets.starts)
    if not lengths.all():
        ids = list(keys.numbers)
        notes = [row for row in np.flatnonzero(lengths == 0).tolist() if _NOT_AN_ID.fullmatch("".join(ids[row]))]
        baskets = baskets._replace(starts=starts_of(np.delete(lengths, notes)))
    yield baskets


def read_onehot(source: Source) -> Iterator[Baskets]:
    """Yield a basket for each row: the names of the columns that are set. A row of zeros is an empty basket."""
    table = Table(source)
    if table.is_blank():
        return
    columns = _Columns(table, header_needed=True)
    header = columns.header
    assert header is not None
    top = table.sample.index(header)
    if set(header) <= {"0", "1"} and len(set(header)) < len(header):
        raise InputError(f"{source.name} has no header: --input-format onehot needs a first row that names the items")
    not_items = {*columns.baskets, *([0] if not header[0] or has_id_column(table.sample[top:]) else [])}
    used = [column for column in range(len(header)) if column not in not_items]
    names = Baskets.of([[header[column] or f"column {column + 1}" for column in used]])
    for batch in columns.body():
        indices = [index for index, row in enumerate(batch.rows) if any(map(str.strip, row))]
        rows = [_fitted(source, batch, index, len(header)) for index in indices]
        cells = _Numbering()
        numbers = cells.of(chain.from_iterable(rows)).reshape(len(rows), len(header))[:, used]
        flags = np.fromiter(map(flag, cells.numbers), np.int8)[numbers]
        for row, column in np.argwhere(flags < 0)[:1].tolist():
            name = quoted(header[used[column]])
            raise source.error(
                batch.line_of(indices[row]),
                f"column {name} holds {quoted(rows[row][used[column]])}, not 0 or 1; "
                f"if it is not an item, add --basket-column {name}",
            )
        baskets = names._replace(items=names.items[np.nonzero(flags)[1]], starts=starts_of(flags.sum(axis=1)))
        yield _checked_rows(source, batch, baskets, indices)


def _named(cells: Iterable[str], items: Ints, starts: Longs) -> Baskets:
    """Return the batch whose `items` index `cells`, trimmed, without the empty ones."""
    # A source holds no zero byte, so one can end each name.
    text = np.frombuffer(bytearray("\0".join([*map(str.strip, cells), ""]), "utf-8"), np.uint8)
    ends = np.flatnonzero(text == 0)
    begins = np.zeros_like(ends)
    begins[1:] = ends[:-1] + 1
    return without_names(Baskets(text, begins, ends, items, starts), begins == ends)


def _checked_rows(source: Source, batch: Rows, baskets: Baskets, indices: list[int] | None = None) -> Baskets:
    return checked(baskets, lambda row, problem: source.error(batch.line_of(indices[row] if indices else row), problem))


def _key_parts(rows: list[Row], baskets: list[int], item: int, width: int) -> list[list[str]] | None:
    """Return each basket column's trimmed cells, or None unless every row is plainly in order."""
    if not all(max(item, *baskets) < length <= width for length in set(map(len, rows))):
        return None
    parts = [list(map(str.strip, map(itemgetter(column), rows))) for column in baskets]
    return parts if all(map(all, parts)) else None


def _is_line(source: Source, batch: Rows, index: int, columns: _Columns, width: int) -> bool:
    """Return whether a row of a long table counts. Raise if it cannot be placed in a basket."""
    row = batch.rows[index]
    if not any(map(str.strip, row)):
        return False
    _fitted(source, batch, index, width)
    if len(row) <= max(columns.item or 0, *columns.baskets):
        raise source.error(batch.line_of(index), f"only {len(row)} of {width} cells; complete or remove the line")
    for column, name in zip(columns.baskets, source.options.basket_columns, strict=True):
        if not row[column].strip():
            raise source.error(
                batch.line_of(index),
                f"column {quoted(name)} is empty, so the line is in no basket; fill it in or remove the line",
            )
    return True


def _fitted(source: Source, batch: Rows, index: int, width: int) -> Row:
    """Return a row padded or cut to `width` cells. Raise if that would lose one."""
    if len(batch.rows[index]) == width:
        return batch.rows[index]
    row = trimmed(batch.rows[index])
    if len(row) > width:
        problem = f"{len(row)} cells under a header of {width}; put quotes around a cell that holds the separator"
        raise source.error(batch.line_of(index), problem)
    return row + [""] * (width - len(row))
