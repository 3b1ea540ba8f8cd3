"""The columns that `--basket-column` and `--item-column` name."""

import re

from panewise.errors import InputError
from panewise.producers.batches import quoted
from panewise.producers.dialect import Row, Table
from panewise.producers.headers import header_row, listed, looks_like_header


class Columns:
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

    def _index(self, option: str, name: str) -> int:
        index = self._position(self.header or [], name)
        if index is None and name.isdecimal() and 0 < int(name[:9]) <= max(map(len, self._table.sample)):
            index = int(name) - 1
        if index is None:
            columns = listed(self.header or self._table.sample[0])
            raise InputError(f"{option} {quoted(name)}: {self._table.source.name} has no such column, only {columns}")
        if self.header and not name.isdecimal() and self.header.count(self.header[index]) > 1:
            raise InputError(f"{option} {quoted(name)}: {self._table.source.name} has two such columns; give a number")
        return index

    @staticmethod
    def _position(row: Row, name: str) -> int | None:
        if name in row:
            return row.index(name)
        loose = [re.sub(r"[\s_-]", "", cell).casefold() for cell in (*row, name)]
        index = loose.index(loose[-1])
        return index if index < len(row) else None
