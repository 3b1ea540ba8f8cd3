"""What the first lines of delimited text show: its separator, its first rows, and what a cell can look like."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice

from panewise.errors import InputError
from panewise.producers.batches import quoted
from panewise.producers.options import extension
from panewise.producers.source import Source

Row = list[str]

SAMPLE_ROWS = 1000

_SEPARATORS = ",;\t|"
_SET = frozenset({"true", "t", "yes", "y", "x"})
_UNSET = frozenset({"false", "f", "no", "n", "", "?", "na", "nan", "n/a", "null"})
_SEPARATED_SHARE = 0.2
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}
_DECLARATION = re.compile(r"sep=(.)(?=\n)", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')


class Table:
    """A source that is CSV, with its separator and its first rows."""

    def __init__(self, source: Source) -> None:
        self.source = source
        declared = _DECLARATION.match(source.sample)
        self.declaration = declared[0] if declared else ""
        """Excel's own way to name the separator, on the first line."""
        self.separator = _chosen_separator(source) or (declared[1] if declared else _likeliest_separator(source))
        self.sample = sample_rows(source.sample.removeprefix(self.declaration), self.separator)


def flag(cell: str) -> int:
    """Return 1 or 0 for a cell of a 0/1 table, in any of its usual spellings, and -1 for any other cell."""
    word = cell.strip().lower()
    if word in _SET or word in _UNSET:
        return int(word in _SET)
    try:
        return {0.0: 0, 1.0: 1}.get(float(word.replace(",", ".")), -1)
    except ValueError:
        return -1


def _trimmed(row: Row) -> Row:
    """Return a row without the space around its cells and the empty cells at its end."""
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def sample_rows(text: str, separator: str) -> list[Row]:
    """Return the first rows that are not blank, trimmed."""
    rows: list[Row] = []
    with suppress(csv.Error):  # The reader proper will say where.
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows.extend(islice(filter(None, map(_trimmed, reader)), SAMPLE_ROWS))
    return rows


def separator_shares(sample: str) -> dict[str, float]:
    """Return, for each common separator, the share of the lines that hold it outside quotes."""
    lines = list(filter(None, map(str.strip, _QUOTED.sub("q", sample).split("\n"))))
    return {mark: sum([mark in line for line in lines]) / max(1, len(lines)) for mark in _SEPARATORS}


def _likeliest_separator(source: Source) -> str:
    """Return the separator that the file's name implies, unless another is on many more of its lines."""
    usual = "\t" if extension(source.path) == ".tsv" else ","
    shares = separator_shares(source.sample)
    commonest = max(shares, key=shares.__getitem__)
    if shares["\t"] == shares[commonest] > 0:  # Names hold commas far more often than tabs.
        return "\t"
    return commonest if shares[commonest] > max(shares[usual], _SEPARATED_SHARE) else usual


def _chosen_separator(source: Source) -> str | None:
    text = source.options.separator
    if text is None:
        return None
    separator = _SPELLED.get(text.lower(), text)
    if len(separator) != 1 or separator in '"\r\n\0':
        raise InputError(f"--separator {quoted(text)}: give one character other than a quote, or 'tab' or 'space'")
    return separator
