"""Refuse a file that is plainly not the shape its name implies, and say which options read it.

Each test looks at the first lines only and asks for strong evidence. `--input-format` turns them all off.
"""

import re
import shlex
from collections import Counter
from itertools import chain, groupby, pairwise

from panewise.errors import InputError
from panewise.producers.batches import quoted
from panewise.producers.cells import FLAGS, Row, Table, sample_rows, separator_shares
from panewise.producers.fimi import remark_pattern
from panewise.producers.source import Source

_BASKET_WORDS = "transactions?|trans|txn|tx|tid|baskets?|orders?|invoice|receipt|bill|cart|ticket|session|visit"
_OWNER_WORDS = "member|customer|user|client"
_ITEM_WORDS = "items?|itemset|products?|sku|stock|article|goods"
_SUFFIX = r"(?:\(s\))?[\s_.-]*(?:id|no|nr|num|number|key|code|name|description|list|#)?\.?"
_BASKET_HEADING = re.compile(rf"(?:{_BASKET_WORDS}|id){_SUFFIX}", re.IGNORECASE)
_OWNER_HEADING = re.compile(rf"(?:{_OWNER_WORDS}){_SUFFIX}", re.IGNORECASE)
_ITEM_HEADING = re.compile(rf"(?:{_ITEM_WORDS}){_SUFFIX}|description", re.IGNORECASE)
_SERIES = re.compile(r"(\D*)(\d{1,5})")
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")
_CODE = re.compile(r"\D{0,10}\d[\w-]*")
_JSON = re.compile(r"""\s*(?:\{\s*["}]|\[\s*(?:["\[\]{]|-?\d+\s*[,\]]))""")
_TITLE_ROWS = 10
_LISTED_COLUMNS = 12


def check_shape(source: Source, kind: str) -> None:
    """Raise `InputError` if the file is plainly not of the format `kind`."""
    if kind in ("fimi", "basket") and _JSON.match(source.sample):
        finding = "JSON; read it with --input-format jsonl"
    elif kind == "fimi":
        finding = _fimi_finding(source)
    elif kind == "basket":
        table = Table(source)
        finding = _table_finding(table.sample, source.options.skip_lines) or _one_column_finding(table.sample)
    else:
        finding = _json_finding(source.sample) if kind == "jsonl" else ""
    if finding:
        raise InputError(f"{source.name} looks like {finding} (--input-format {kind} reads it as it is)")


def listed(row: Row) -> str:
    """Return a header's first names, for a message."""
    return ", ".join(map(quoted, row[:_LISTED_COLUMNS])) + (", ..." if len(row) > _LISTED_COLUMNS else "")


def header_row(rows: list[Row]) -> int:
    """Return the index of a table's first row, past any titles: lone cells above rows that have several."""
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        if sum(map(bool, row)) > 1:
            return index
    return 0


def looks_like_header(rows: list[Row]) -> bool:
    """Tell whether the first row names the columns of the rest."""
    if len(rows) < 2:
        return False
    first, body = rows[0], [row for row in rows[1:] if row != rows[0]]
    names = list(filter(None, first))
    uses = Counter(chain.from_iterable(body))
    if not body or (_is_series(names) and not any(map(_SERIES.fullmatch, uses))):
        return bool(body)
    if any(name in uses for name in names):
        return names[0] in "01" and _is_series(names) and _mostly_words(uses)
    if any(_is_heading(name) for name in names):
        return len(names) == 1 or len(first) >= max(map(len, body)) or all(map(_is_heading, names))
    if len(names) < 2 or len(first) < max(map(len, body)) or len(body) < 3:
        return False
    if not first[0] and _counts_up([row[0] for row in body]):
        return True
    for column, name in enumerate(first):
        if not _NUMBER.fullmatch(name) and all(len(row) > column and _NUMBER.fullmatch(row[column]) for row in body):
            return True
    # Where nearly every item recurs, a widest row made only of items that never do is no basket.
    lone_share = (sum(count == 1 for count in uses.values()) + 1) / uses.total()
    return (
        len(uses) >= 10
        and len(body) >= 50
        and lone_share ** len(names) < 1e-4
        and not any(map(_NUMBER.fullmatch, names))
    )


def has_id_column(rows: list[Row]) -> bool:
    """Tell whether the first column, under its header, names each row."""
    ids = [row[0] for row in rows[1:]]
    if _BASKET_HEADING.fullmatch(rows[0][0]) and len(set(ids)) == len(ids):
        return True
    return len(set(ids)) == len(ids) > 2 and not all(cell.lower() in FLAGS for cell in ids)


def _fimi_finding(source: Source) -> str:
    sample = remark_pattern(source.sample).sub("", source.sample)
    lines = [line.strip() for line in sample.split("\n") if line.strip()]
    if lines and all(line.endswith("-1 -2") for line in lines):
        return "SPMF sequences; remove each -1 and -2 to mine them as baskets"
    skipped = source.options.skip_lines
    shares = separator_shares(sample)
    tabs = shares.pop("\t")
    mark = max(shares, key=shares.__getitem__)
    if tabs > 0.3 and tabs >= shares[mark]:
        rows = sample_rows(sample, "\t")
        if finding := _table_finding(rows, skipped, " --separator tab"):
            return finding
        if _has_phrases(rows):
            return "names with spaces between tabs; read it with --input-format basket --separator tab"
    elif shares[mark] > 0.3:
        option = "" if mark == "," else f" --separator '{mark}'"
        return (
            _table_finding(sample_rows(sample, mark), skipped, option)
            or f"CSV; read it with --input-format basket{option}"
        )
    rows = [line.split() for line in lines[:1000]]
    if rows and (_is_flag_table(rows) or (len(rows[0]) > 1 and all(map(_is_heading, rows[0])))):
        return _table_finding(rows, skipped, " --separator space")
    return ""


def _table_finding(rows: list[Row], skipped: int, separator: str = "") -> str:
    """Describe a table that is not a basket a line, with the options that read it."""
    top = header_row(rows)
    table = rows[top:]
    if _is_flag_table(table):
        return f"a 0/1 table; read it with --input-format onehot{separator}"
    if not looks_like_header(table):
        if top and looks_like_header(rows):
            table, top = rows, 0
        elif _is_line_per_item(table):
            return f"a line per item; read it with --input-format long{separator} --basket-column 1 --item-column 2"
        elif (
            len(table) >= 5
            and _counts_up([row[0] for row in table])
            and _mostly_words(Counter(chain(*(row[1:] for row in table))))
        ):
            return f"numbered rows; read it with --input-format basket{separator} --basket-column 1"
        else:
            return ""
    header, body = table[0], table[1:]
    numbered = _is_series(header[1:] if len(header) > 2 else [])
    if (
        len(header) > 1
        and (not header[0] or has_id_column(table))
        and (numbered or len(header) == 2 or len(set(map(len, body))) > 1)
        and not _is_series(header)
    ):
        role, column = ("--item-column", 1) if len(header) == 2 else ("--basket-column", 0)
        option = f"{role} {_argument(header, column)}"
        return f"a header and a column of ids; read it with --input-format basket{separator} {option}"
    if len(header) > 1 and not _is_series(header) and _repeats_ids(table):
        options = f"--input-format long{separator} {_long_options(header)}"
        return f"a line per item, with columns {listed(header)}; read it with {options}"
    options = f"--input-format basket{separator} --skip-lines {skipped + top + 1}"
    return f"baskets under a header, {listed(header)}; read it with {options}"


def _one_column_finding(rows: list[Row]) -> str:
    if len(rows) < 2 or any(len(row) > 1 for row in rows):
        return ""
    cells = [row[0] for row in rows]
    if 2 * sum("," in cell for cell in cells) > len(cells):
        return "a quoted list a line; read it with --input-format basket --item-column 1"
    if 2 * sum(" " in cell for cell in cells) > len(cells):
        return "items between spaces; read it with --input-format fimi"
    return ""


def _json_finding(sample: str) -> str:
    if sample.lstrip().partition("\n")[0].strip() in ("[", "{", "[{"):
        return "one JSON document, not an event a line; convert it, as with jq -c '.[]'"
    return ""


def _is_heading(name: str) -> bool:
    return any(heading.fullmatch(name) for heading in (_BASKET_HEADING, _OWNER_HEADING, _ITEM_HEADING))


def _is_series(names: Row) -> bool:
    """Tell whether these are like `Item 1`, `Item 2`, `Item 3`, or `0`, `1`, `2`."""
    matches = [match for name in names if (match := _SERIES.fullmatch(name))]
    return (
        len(matches) == len(names) > 1
        and len({match[1] for match in matches}) == 1
        and _counts_up([match[2] for match in matches])
        and int(matches[0][2]) <= 2
    )


def _counts_up(cells: Row) -> bool:
    return all(cell.isdecimal() and len(cell) < 19 for cell in cells) and all(
        int(b) == int(a) + 1 for a, b in pairwise(cells)
    )


def _mostly_words(uses: Counter[str]) -> bool:
    return 10 * sum(count for cell, count in uses.items() if _CODE.fullmatch(cell)) < uses.total()


def _is_flag_table(rows: list[Row]) -> bool:
    """Tell whether all but the header and a column of ids are 0 and 1, or the like."""
    if len(rows) < 2 or len(rows[0]) < 2:
        return False
    first, body = rows[0], [row for row in rows[1:] if row != rows[0]]
    if not body or max(map(len, body)) > len(first):
        return False
    ids = not all(row[0].lower() in FLAGS for row in body)
    if ids and (len(first) < 3 or len({row[0] for row in body}) < len(body)):
        return False
    cells = [[cell.lower() for cell in row[ids:]] for row in body]
    marks = set(chain.from_iterable(cells))
    if not marks or not marks <= FLAGS.keys():
        return False
    # The items of a basket file may happen to be 0 and 1, or x and y, but no basket names one twice or has a gap.
    if any("" in row or len(set(row)) < len(row) for row in cells):
        return True
    return (
        marks <= {"0", "1", "true", "false"}
        and not any(cell.lower() in FLAGS for cell in first)
        and all(len(row) == len(first) for row in body)
    )


def _is_line_per_item(rows: list[Row]) -> bool:
    """Tell whether rows with no header are a repeated id, then an item."""
    if len(rows) < 4 or len(set(map(len, rows))) > 1 or not 2 <= len(rows[0]) <= 8:
        return False
    ids, items = [row[0] for row in rows], {row[1] for row in rows}
    distinct = set(ids)
    if not 1 < len(distinct) < len(ids) or len(items) < 2 or not all(map(_CODE.fullmatch, distinct)):
        return False
    if not any(map(_CODE.fullmatch, items)):
        return True
    adjacent = sum(1 for _ in groupby(ids)) == len(distinct)
    return adjacent and len(distinct) >= 5 and (len(rows) >= 50 or distinct.isdisjoint(items))


def _repeats_ids(table: list[Row]) -> bool:
    header, body = table[0], table[1:]
    if any(_BASKET_HEADING.fullmatch(name) or _OWNER_HEADING.fullmatch(name) for name in header):
        return True
    return any(all(len(row) > column and _CODE.match(row[column]) for row in body) for column in range(len(header)))


def _has_phrases(rows: list[Row]) -> bool:
    """Tell whether cells with spaces are names, as `whole milk` is: their words do not stand alone."""
    cells = Counter(chain.from_iterable(rows))
    phrases = [cell for cell in cells if " " in cell]
    names = [
        cell for cell in phrases if any(len(word) > 2 and word.isalpha() and word not in cells for word in cell.split())
    ]
    return 2 * len(names) > len(phrases) and any(cells[name] > 1 for name in names)


def _long_options(header: Row) -> str:
    def first(heading: re.Pattern[str]) -> list[int]:
        return [column for column, name in enumerate(header) if heading.fullmatch(name)][:1]

    baskets = first(_BASKET_HEADING)
    if not baskets and (owner := first(_OWNER_HEADING)):
        baskets = owner + first(re.compile(r".*date.*", re.IGNORECASE))
    baskets = baskets or [0]
    others = [column for column in range(len(header)) if column not in baskets] or [0]
    item = (first(_ITEM_HEADING) or others)[0]
    options = [f"--basket-column {_argument(header, column)}" for column in baskets]
    return " ".join([*options, f"--item-column {_argument(header, item)}"])


def _argument(header: Row, column: int) -> str:
    """Return a column as it would be typed."""
    name = header[column]
    return shlex.quote(name) if 0 < len(name) <= 40 and name.isprintable() else str(column + 1)
