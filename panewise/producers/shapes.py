"""Refuse a file that is plainly not the shape its name implies, and say which options read it.

Each test looks at the first lines only and asks for strong evidence. `--input-format` turns them all off.
"""

import logging
import re
import shlex
from collections import Counter
from itertools import chain, groupby, islice

from panewise.errors import InputError
from panewise.producers.batches import quoted
from panewise.producers.dialect import SAMPLE_ROWS, Row, Table, flag, sample_rows, separator_shares
from panewise.producers.fimi import remark_pattern
from panewise.producers.headers import (
    BASKET_HEADING,
    CODE,
    ITEM_HEADING,
    OWNER_HEADING,
    counts_up,
    has_id_column,
    header_row,
    is_heading,
    is_series,
    listed,
    looks_like_header,
    mostly_words,
)
from panewise.producers.source import Source

_JSON = re.compile(r"""\s*(?:\{\s*(?:["}]|$)|\[\s*(?:["\[\]{]|-?\d+\s*[,\]]))""")
_DOCUMENT = re.compile(r"\s*(?:[\[{]|\[\s*\{)\s*\n")
_CONTENT = re.compile(r'[^\s,;|"]')
_REMARKS = re.compile(r"\s*(?:(?:#[ #]|```).*\n\s*)+")
_TITLE = re.compile(r"\s*([^,;|\s]{1,80} [^,;|\t\n]{1,200})[,;|\t]*\n[ ,;|\t]*\n")
_DATE_HEADING = re.compile(r".*date.*", re.IGNORECASE)
_SEPARATED_SHARE = 0.3
_SEPARATOR_NAMES = {"\t": "tab", " ": "space"}
_ROWS_BELOW_A_TITLE = 20

log = logging.getLogger(__name__)


def check_shape(source: Source, kind: str) -> None:
    """Raise `InputError` if the file is plainly not of the format `kind`. Log a note if it may have a title."""
    finding, sample, rows = "", source.sample, []
    if kind != "jsonl" and _JSON.match(sample):
        finding = "JSON; read it with --input-format jsonl"
    elif kind == "jsonl" and _DOCUMENT.match(sample):
        finding = "one JSON document, not an event a line; convert it, as with jq -c '.[]'"
    elif kind == "fimi":
        sample = remark_pattern(sample).sub("", sample)
        rows = list(islice(filter(None, map(str.split, sample.split("\n"))), SAMPLE_ROWS))
        finding = _separated_finding(sample, source.first_line) or _spaced_finding(rows, sample, source.first_line)
    elif kind == "basket":
        rows = Table(source).sample
        finding = (
            _table_finding(rows, sample, source.first_line, source.options.separator)
            or _title_finding(source)
            or _one_column_finding(rows)
        )
    if finding:
        raise InputError(f"{source.name} looks like {finding} (--input-format {kind} alone reads it as it is)")
    if _may_have_title(rows, sample):
        line = _line_of_row(sample, source.first_line, 0)
        log.warning(
            "%s, line %d: %s is read as a basket of one item; if it is a title, add --skip-lines %d",
            *(source.name, line, quoted(rows[0][0]), line),
        )


def _separated_finding(sample: str, first_line: int) -> str:
    """Describe a supposed FIMI file that has something other than spaces between its items."""
    shares = separator_shares(sample)
    mark = "\t" if shares["\t"] == max(shares.values()) else max(shares, key=shares.__getitem__)
    if shares[mark] > _SEPARATED_SHARE:
        rows = sample_rows(sample, mark)
        if finding := _table_finding(rows, sample, first_line, mark):
            return finding
        if mark != "\t" or _has_phrases(rows):
            return f"CSV; read it with {_options('basket', mark)}"
    return ""


def _spaced_finding(rows: list[Row], sample: str, first_line: int) -> str:
    """Describe rows with spaces between their cells that are not a FIMI file's."""
    if len(rows) < 2:
        return ""
    if all(row[-2:] == ["-1", "-2"] for row in rows):
        return "SPMF sequences; remove each -1 and -2 to mine them as baskets"
    if _is_flag_table(rows) or (len(rows[0]) > 1 and all(map(is_heading, rows[0])) and looks_like_header(rows)):
        return _table_finding(rows, sample, first_line, " ")
    if len(rows) > 10 and not any(map(str.isdecimal, rows[0])) and all(map(str.isdecimal, chain(*rows[1:]))):
        return f"numbers under a title; read it with --skip-lines {_line_of_row(sample, first_line, 0)}"
    return ""


def _table_finding(rows: list[Row], sample: str, first_line: int, separator: str | None) -> str:
    """Describe a table that is not a basket a line, with the options that read it."""
    top = header_row(rows)
    if _is_flag_table(rows[top:]):
        return f"a 0/1 table; read it with {_options('onehot', separator)}"
    for start in (top, 0):
        if looks_like_header(rows[start:]):
            return _headed_finding(rows[start:], separator, _line_of_row(sample, first_line, start))
    if _is_line_per_item(rows):
        return f"a line per item; read it with {_options('long', separator)} --basket-column 1 --item-column 2"
    if len(rows) >= 5 and counts_up([row[0] for row in rows]) and mostly_words(chain(*(row[1:] for row in rows))):
        return f"numbered rows; read it with {_options('basket', separator)} --basket-column 1"
    return ""


def _headed_finding(table: list[Row], separator: str | None, header_line: int) -> str:
    header, body = table[0], table[1:]
    baskets = f"read it with {_options('basket', separator)}"
    if len(header) > 1 and not is_series(header):
        names_owner = any(BASKET_HEADING.fullmatch(name) or OWNER_HEADING.fullmatch(name) for name in header)
        has_codes = any(
            all(len(row) > column and CODE.match(row[column]) for row in body) for column in range(len(header))
        )
        if names_owner or has_codes:
            if is_series(header[1:]) or (has_id_column(table) and len(set(map(len, body))) > 1):
                return f"a header and a column of ids; {baskets} --basket-column {_argument(header, 0)}"
            if len(header) == 2 and has_id_column(table) and any(re.search("[,;|]", row[-1]) for row in body):
                return f"a header and a list of items a row; {baskets} --item-column {_argument(header, 1)}"
            options = f"{_options('long', separator)} {_long_columns(header)}"
            return f"a line per item, with columns {listed(header)}; read it with {options}"
    if len(header) == 1 and any("," in row[0] for row in body):
        return f"a header and a list of items a row; {baskets} --item-column {_argument(header, 0)}"
    return f"baskets under a header, {listed(header)}; {baskets} --skip-lines {header_line}"


def _title_finding(source: Source) -> str:
    """Find remarks, or a phrase that is no item and is set apart by the only blank row, above the baskets."""
    sample = source.sample
    found = _REMARKS.match(sample)
    if not found and (title := _TITLE.match(sample)):
        below = sample[title.end() :]
        lines = below.strip().split("\n")
        if len(lines) >= 3 and title[1].strip('" ') not in below and all(map(_CONTENT.search, lines)):
            found = title
    if not found:
        return ""
    last_line = source.first_line + found[0].rstrip().count("\n")
    return f"baskets under a title; read it with --skip-lines {last_line}"


def _may_have_title(rows: list[Row], sample: str) -> bool:
    """Tell whether the first row alone is one word that no other row holds, set apart or above many rows."""
    uses = Counter(chain.from_iterable(rows))
    lone = [index for index, row in enumerate(rows) if len(row) == 1 and uses[row[0]] == 1]
    if lone != [0] or not mostly_words(rows[0]):
        return False
    blank = [index for index, line in enumerate(sample.strip().split("\n")) if not _CONTENT.search(line)]
    return blank == [1] or len(rows) > _ROWS_BELOW_A_TITLE


def _one_column_finding(rows: list[Row]) -> str:
    if len(rows) < 2 or any(len(row) > 1 for row in rows):
        return ""
    cells = [row[0] for row in rows]
    if 2 * sum("," in cell for cell in cells) > len(cells):
        return "a quoted list a line; read it with --input-format basket --item-column 1"
    if 2 * sum(" " in cell for cell in cells) > len(cells) and not _has_phrases(rows):
        return "items between spaces; read it with --input-format fimi"
    return ""


def _is_flag_table(rows: list[Row]) -> bool:
    """Tell whether all but the header and a column of ids are 0 and 1, or the like."""
    if len(rows) < 2 or len(rows[0]) < 2:
        return False
    first, body = rows[0], [row for row in rows[1:] if row != rows[0]]
    if not body or max(map(len, body)) > len(first):
        return False
    bits = sum(row.count("0") + row.count("1") + row.count("True") + row.count("False") for row in body)
    if bits > 3 * len(body) and 4 * bits > 3 * sum(map(len, body)):  # A stray cell or column changes nothing.
        return True
    ids = any(flag(row[0]) < 0 for row in body)
    if ids and (len(first) < 3 or len({row[0] for row in body}) < len(body)):
        return False
    cells = [row[ids:] for row in body]
    marks = set(chain.from_iterable(cells))
    if not marks or any(flag(mark) < 0 for mark in marks):
        return False
    # The items of a basket file may happen to be 0 and 1, or x and y, but baskets seldom name one twice or have gaps.
    if sum("" in row or len(set(row)) < len(row) for row in cells) * 5 >= len(cells):
        return True
    named = all(flag(cell) < 0 for cell in first[ids:]) and not any(len(mark) == 1 and mark.isalpha() for mark in marks)
    return named and all(len(row) == len(first) for row in body)


def _is_line_per_item(rows: list[Row]) -> bool:
    """Tell whether rows with no header are a repeated id, then an item."""
    if len(rows) < 4 or len(set(map(len, rows))) > 1 or not 2 <= len(rows[0]) <= 8:
        return False
    ids, items = [row[0] for row in rows], {row[1] for row in rows}
    distinct = set(ids)
    if not 1 < len(distinct) < len(ids) or len(items) < 2 or not all(map(CODE.fullmatch, distinct)):
        return False
    if mostly_words(items):
        return True
    adjacent = sum(1 for _ in groupby(ids)) == len(distinct)
    return adjacent and len(distinct) >= 5 and (len(rows) >= 50 or distinct.isdisjoint(items))


def _has_phrases(rows: list[Row]) -> bool:
    """Tell whether cells with spaces are names, as `whole milk` is, rather than several items."""
    cells = Counter(chain.from_iterable(rows))
    phrases = [cell for cell in cells if " " in cell]
    uses = Counter(" ".join(phrases).split())
    own_words = {word for word, count in uses.items() if count == 1 and word.isalpha() and word not in cells}
    names = [cell for cell in phrases if any(len(word) > 2 and word in own_words for word in cell.split())]
    return 2 * len(names) > len(phrases) and any(cells[name] > 1 for name in names)


def _line_of_row(sample: str, first_line: int, row: int) -> int:
    """Return the line number of a row, where only rows that are not blank are counted."""
    lines = [number for number, line in enumerate(sample.split("\n"), first_line) if _CONTENT.search(line)]
    return lines[row + sample.lower().startswith("sep=")] if row + 1 < len(lines) else first_line


def _options(kind: str, separator: str | None) -> str:
    if separator in (None, ","):
        return f"--input-format {kind}"
    return f"--input-format {kind} --separator {shlex.quote(_SEPARATOR_NAMES.get(separator, separator))}"


def _long_columns(header: Row) -> str:
    def first(heading: re.Pattern[str]) -> list[int]:
        return [column for column, name in enumerate(header) if heading.fullmatch(name)][:1]

    owner = first(OWNER_HEADING)
    baskets = first(BASKET_HEADING) or (owner + first(_DATE_HEADING) if owner else [0])
    item = (first(ITEM_HEADING) or [column for column in range(len(header)) if column not in baskets] or [0])[0]
    options = [f"--basket-column {_argument(header, column)}" for column in baskets]
    return " ".join([*options, f"--item-column {_argument(header, item)}"])


def _argument(header: Row, column: int) -> str:
    """Return a column as it would be typed."""
    name = header[column]
    return shlex.quote(name) if 0 < len(name) <= 40 and name.isprintable() else str(column + 1)
