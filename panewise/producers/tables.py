"""The three shapes of CSV: a basket a line, a line an item, and a 0/1 column an item."""

import re
from collections.abc import Iterator

import numpy as np

from panewise.arrays import Ints, Longs, starts_of
from panewise.baskets import Baskets
from panewise.errors import InputError
from panewise.jit import leaf
from panewise.producers.batches import checked, joined, of_spans, quoted, without_empty_rows, without_names
from panewise.producers.cells import Cells, read_cells
from panewise.producers.columns import Columns
from panewise.producers.dialect import Table, flag
from panewise.producers.headers import has_id_column, header_row, listed
from panewise.producers.numbering import Numbering
from panewise.producers.source import Source
from panewise.scanning import padded

_NOT_AN_ID = re.compile(r"\W*(?:(?:grand |sub)?totals?\W*)?", re.IGNORECASE)
_BETWEEN_KEYS = "\0"
"""No source holds a zero byte."""


def read_basket(source: Source) -> Iterator[Baskets]:
    """Yield a basket for each row. Named basket columns are not items, and an item column holds a list of them."""
    table = Table(source)
    has_columns = source.options.basket_columns or source.options.item_column
    columns = Columns(table) if has_columns and not _is_blank(table) else None
    for cells in read_cells(table, columns.header if columns else None):
        if columns and columns.item is not None:
            baskets = cells.listed_in(columns.item)
        else:
            baskets = of_spans(cells.text, cells.begins, cells.ends, cells.starts)
            for column in columns.baskets if columns else ():
                ids = cells.starts[:-1][cells.widths > column] + column
                baskets.ends[ids] = baskets.begins[ids]
        yield without_empty_rows(_checked_rows(source, cells, _without_empty_names(baskets)))


def read_long(source: Source) -> Iterator[Baskets]:
    """Yield the baskets in the order of their first lines. All are held until the file ends."""
    table = Table(source)
    if _is_blank(table):
        return
    if not (source.options.basket_columns and source.options.item_column):
        columns_found = listed(table.sample[header_row(table.sample)])
        raise InputError(
            f"--input-format long needs --basket-column and --item-column; {source.name} has {columns_found}"
        )
    columns = Columns(table)
    assert columns.item is not None
    width = len(columns.header or max(table.sample, key=len))
    keys, names = Numbering(), Numbering()
    owners, items = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    for cells in read_cells(table, columns.header):
        parts = list(map(cells.column, columns.baskets))
        _check_lines(source, cells, parts, max(columns.item, *columns.baskets), width)
        owners.append(_number_keys(keys, cells, parts))
        items.append(names.of(cells.text, *cells.column(columns.item)))
    baskets = Baskets(*names.spans(), *_grouped(np.concatenate(items), np.concatenate(owners), keys.size))

    def error(row: int, problem: str) -> InputError:
        key = tuple(keys.name(row).split(_BETWEEN_KEYS))
        return InputError(f"{source.name}, basket {quoted(str(key) if len(key) > 1 else key[0])}: {problem}")

    baskets = checked(_without_empty_names(baskets), error)
    # A row of totals or of units has no item. Any other id without one is an empty basket.
    lengths = np.diff(baskets.starts)
    empty = np.flatnonzero(lengths == 0).tolist()
    notes = [row for row in empty if _NOT_AN_ID.fullmatch(keys.name(row).replace(_BETWEEN_KEYS, ""))]
    yield baskets._replace(starts=starts_of(np.delete(lengths, notes)))


def read_onehot(source: Source) -> Iterator[Baskets]:
    """Yield a basket for each row: the names of the columns that are set. A row of zeros is an empty basket."""
    table = Table(source)
    if _is_blank(table):
        return
    columns = Columns(table, header_needed=True)
    header = columns.header
    assert header is not None
    if set(header) <= {"0", "1"}:
        raise InputError(f"{source.name} has no header: --input-format onehot needs a first row that names the items")
    has_ids = not header[0] or has_id_column(table.sample[table.sample.index(header) :])
    used = np.isin(np.arange(len(header)), columns.baskets + [0] * has_ids, invert=True)
    names = Baskets.of([[header[column] or f"column {column + 1}" for column in np.flatnonzero(used)]])
    item_of = np.zeros(len(header), np.int32)
    item_of[used] = names.items
    for cells in read_cells(table, header):
        for row in np.flatnonzero(cells.widths > len(header))[:1]:
            raise _too_wide(source, cells, row, len(header))
        spellings = Numbering()
        numbers = spellings.of(cells.text, cells.begins, cells.ends)
        flags = np.fromiter(map(flag, map(spellings.name, range(spellings.size))), np.int8).take(numbers)
        marked = np.flatnonzero(flags != 0)
        places = marked - np.repeat(cells.starts[:-1], np.diff(np.searchsorted(marked, cells.starts)))
        marked, places = marked[used[places]], places[used[places]]
        for odd in np.flatnonzero(flags[marked] < 0)[:1]:
            name = quoted(header[places[odd]])
            raise source.error(
                cells.lines[np.searchsorted(cells.starts, marked[odd], side="right") - 1],
                f"column {name} holds {quoted(cells.cell(marked[odd]))}, not 0 or 1; "
                f"if it is not an item, add --basket-column {name}",
            )
        baskets = names._replace(items=item_of[places], starts=np.searchsorted(marked, cells.starts))
        yield _checked_rows(source, cells, baskets)


def _is_blank(table: Table) -> bool:
    """Tell whether there is no row at all. Raise if the first lies beyond the sample, where headers are sought."""
    for cells in () if table.sample else read_cells(table):
        line = cells.lines[0]
        raise table.source.error(line, f"the table begins too far down; add --skip-lines {line - 1}")
    return not table.sample


def _without_empty_names(baskets: Baskets) -> Baskets:
    return without_names(baskets, baskets.begins == baskets.ends)


def _checked_rows(source: Source, cells: Cells, baskets: Baskets) -> Baskets:
    return checked(baskets, lambda row, problem: source.error(cells.lines[row], problem))


def _too_wide(source: Source, cells: Cells, row: int, width: int) -> InputError:
    problem = f"{cells.widths[row]} cells under a header of {width}; put quotes around a cell that holds the separator"
    return source.error(cells.lines[row], problem)


def _check_lines(source: Source, cells: Cells, keys: list[tuple[Longs, Longs]], last_column: int, width: int) -> None:
    """Raise for the first row of a long table that cannot be placed in a basket."""
    lengths = np.diff(cells.starts)
    faults = np.array([cells.widths > width, lengths <= last_column, *(begins == ends for begins, ends in keys)])
    if not faults.any():
        return
    row, fault = np.argwhere(faults.T)[0]
    if fault == 0:
        raise _too_wide(source, cells, row, width)
    if fault == 1:
        raise source.error(cells.lines[row], f"only {lengths[row]} of {width} cells; complete or remove the line")
    name = quoted(source.options.basket_columns[fault - 2])
    raise source.error(
        cells.lines[row], f"column {name} is empty, so the line is in no basket; fill it in or remove the line"
    )


def _number_keys(keys: Numbering, cells: Cells, parts: list[tuple[Longs, Longs]]) -> Ints:
    """Return the number of each row's basket, which its cells in the basket columns name together."""
    if len(parts) == 1:
        return keys.of(cells.text, *parts[0])
    begins, ends = (np.stack(edges, axis=1).ravel() for edges in zip(*parts, strict=True))
    starts = np.arange(0, len(begins) + 1, len(parts))
    rows = of_spans(cells.text, begins, ends, starts)
    bounds = starts_of(ends - begins + 1)[starts]
    return keys.of(padded(joined(rows, _BETWEEN_KEYS.encode())), bounds[:-1], bounds[1:] - 1)


def _grouped(items: Ints, owners: Ints, baskets: int) -> tuple[Ints, Longs]:
    """Return the items in the order of their owners, and where each owner's start."""
    grouped, starts = np.empty_like(items), np.zeros(baskets + 1, np.int64)
    _counting_sort(items, owners, grouped, starts)
    return grouped, starts


@leaf
def _counting_sort(items: Ints, owners: Ints, out: Ints, starts: Longs) -> None:
    for line in range(len(owners)):
        starts[owners[line]] += 1
    for owner in range(1, len(starts)):
        starts[owner] += starts[owner - 1]
    for line in range(len(owners) - 1, -1, -1):
        starts[owners[line]] -= 1
        out[starts[owners[line]]] = items[line]
