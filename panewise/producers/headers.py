"""Tell a table's header, titles and id column from its data, by its first rows."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, pairwise

from panewise.producers.batches import quoted
from panewise.producers.dialect import Row, flag

_SUFFIX = r"(?:\(s\))?[\s_.-]*(?:id|no|nr|num|number|key|code|name|description|list|#)?\.?"
_BASKET_WORDS = "id|transactions?|trans|txn|tx|tid|baskets?|orders?|invoice|receipt|bill|cart|ticket|session|visit"
BASKET_HEADING = re.compile(rf"(?:{_BASKET_WORDS}){_SUFFIX}", re.IGNORECASE)
OWNER_HEADING = re.compile(rf"(?:member|customer|user|client){_SUFFIX}", re.IGNORECASE)
ITEM_HEADING = re.compile(rf"(?:items?|itemset|products?|sku|stock|article|goods){_SUFFIX}|description", re.IGNORECASE)
CODE = re.compile(r"\D{0,10}\d[\w-]*")
"""An id, as opposed to a word."""

_NUMBERED = re.compile(r"(\D*)(\d{1,5})")
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")
_TITLE_ROWS = 10
_LISTED_COLUMNS = 12


def listed(row: Row) -> str:
    """Return a header's first names, for a message."""
    return ", ".join(map(quoted, row[:_LISTED_COLUMNS])) + (", ..." if len(row) > _LISTED_COLUMNS else "")


def header_row(rows: list[Row]) -> int:
    """Return the index of a table's first row, past any titles: lone cells above rows that have several."""
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        if sum(map(bool, row)) > 1 or (len(row) > 1 and not row[0]):
            return index
    return 0


def looks_like_header(rows: list[Row]) -> bool:
    """Tell whether the first row names the columns of the rest."""
    body = [row for row in rows[1:] if row != rows[0]]
    if not body:
        return bool(rows) and sum(map(is_heading, rows[0])) > 1
    first = rows[0]
    names = list(filter(None, first))
    uses = Counter(chain.from_iterable(body))
    if is_series(names) and len(first) >= max(map(len, body)) and _series_stands_out(names, uses):
        return True
    if any(name in uses for name in names):
        return False
    if all(map(is_heading, names)):
        return True
    if len(names) < 2 or len(first) < max(map(len, body)):
        return False
    numbered = [name for name in names if (match := _NUMBERED.fullmatch(name)) and is_heading(match[1])]
    if (is_series(first[1:]) and is_heading(first[0])) or (len(numbered) > 1 and _series_stands_out(numbered, uses)):
        return True
    if sum(map(is_heading, names)) > 1 or any(_heads_numbers(first, body, column) for column in range(len(first))):
        return True
    # Where nearly every item recurs, a widest row made only of words that never do is no basket.
    lone_share = (sum(count == 1 for count in uses.values()) + 1) / uses.total()
    return len(uses) >= 10 and len(body) >= 50 and lone_share ** len(names) < 1e-4 and mostly_words(names)


def has_id_column(rows: list[Row]) -> bool:
    """Tell whether the first column, under its header, names each row."""
    ids = [row[0] for row in rows[1:] if row != rows[0]]
    if len(set(ids)) < len(ids):
        return False
    return bool(BASKET_HEADING.fullmatch(rows[0][0])) or (len(ids) > 2 and any(flag(cell) < 0 for cell in ids))


def is_heading(name: str) -> bool:
    """Tell whether this is what people call a column of baskets, customers or items."""
    return any(heading.fullmatch(name) for heading in (BASKET_HEADING, OWNER_HEADING, ITEM_HEADING))


def is_series(names: Row) -> bool:
    """Tell whether these are like `Item 1`, `Item 2`, `Item 3`, or `0`, `1`, `2`."""
    matches = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    return (
        len(matches) == len(names) > 1
        and len({match[1] for match in matches}) == 1
        and counts_up([match[2] for match in matches])
        and int(matches[0][2]) <= 1
    )


def counts_up(cells: Row) -> bool:
    """Tell whether these are consecutive numbers."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 19]
    return len(numbers) == len(cells) and all(after == before + 1 for before, after in pairwise(numbers))


def mostly_words(cells: Iterable[str]) -> bool:
    """Tell whether hardly any of these are numbers or codes."""
    codes = [bool(CODE.fullmatch(cell)) for cell in cells]
    return 10 * sum(codes) < len(codes)


def _series_stands_out(names: Row, uses: Counter[str]) -> bool:
    """Tell `Item 1, Item 2` over other things from a basket whose items happen to be numbered like the rest."""
    stem = names[0].rstrip("0123456789")
    alike = sum(count for cell, count in uses.items() if cell and cell.rstrip("0123456789") == stem)
    return 10 * alike < uses.total()


def _heads_numbers(first: Row, body: list[Row], column: int) -> bool:
    """Tell whether a column is all numbers or ids below a name that is neither."""
    name = first[column]
    if CODE.fullmatch(name) or _NUMBER.fullmatch(name) or any(len(row) <= column for row in body):
        return False
    if is_heading(name):
        return bool(not ITEM_HEADING.fullmatch(name) or all(CODE.fullmatch(row[column]) for row in body))
    return len(body) > 2 and all(_NUMBER.fullmatch(row[column]) for row in body)
