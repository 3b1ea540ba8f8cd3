"""Delimited text as rows of cells, and what a cell can look like."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from panewise.errors import InputError
from panewise.producers.batches import quoted
from panewise.producers.options import extension
from panewise.producers.source import Block, Source

Row = list[str]

SEPARATORS = ",;\t|"

_SET = frozenset({"true", "t", "yes", "y", "x"})
_UNSET = frozenset({"false", "f", "no", "n", "", "?", "na", "nan", "n/a", "null"})
_SAMPLE_ROWS = 1000
_BATCH_ROWS = 512
"""So few rows stay in the CPU's cache between the passes over them."""
_SEPARATED_SHARE = 0.2
_QUOTING = '; a cell that opens with " must close with one, and double any inside it'
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}
_DECLARATION = re.compile(r"sep=(.)\n", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')


class Rows(NamedTuple):
    """Consecutive rows, blank ones included, and the line on which the first begins."""

    rows: list[Row]
    line: int

    def line_of(self, index: int) -> int:
        """Return the line on which a row begins."""
        return self.line + index + sum(cell.count("\n") for row in self.rows[:index] for cell in row)


class Table:
    """A source, read as CSV."""

    def __init__(self, source: Source) -> None:
        self.source = source
        declared = _DECLARATION.match(source.sample)  # Excel's own way to name the separator.
        self._declaration = declared[0] if declared else ""
        self.separator = _chosen_separator(source) or (declared[1] if declared else likeliest_separator(source))
        self.sample = sample_rows(self._tidied(source.sample.removeprefix(self._declaration)), self.separator)

    def batches(self) -> Iterator[Rows]:
        """Yield all the rows, untrimmed. A batch never waits for lines that a pipe has yet to deliver."""
        first = next(self.source.blocks, None)
        if first is None:
            return
        lines_read = 0

        def lines_of(block: Block) -> Iterator[str]:
            nonlocal lines_read
            text = block.data.decode()
            if block is first and self._declaration:
                text = text.replace(self._declaration, "\n", 1)
            lines_read += text.count("\n")
            return io.StringIO(self._tidied(text))

        lines = chain.from_iterable(map(lines_of, chain([first], self.source.blocks)))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        while True:
            batch = Rows([], first.line + reader.line_num)
            try:
                batch.rows.extend(islice(reader, 1))
                batch.rows.extend(islice(reader, min(_BATCH_ROWS, lines_read - reader.line_num)))
            except csv.Error as error:
                problem = "not CSV: " + str(error).replace("\t", "\\t") + _QUOTING
                raise self.source.error(batch.line_of(len(batch.rows)), problem) from None
            if not batch.rows:
                return
            yield batch

    def is_blank(self) -> bool:
        """Tell whether there is no row at all. Raise if the first lies beyond the sample, where headers are sought."""
        for batch in () if self.sample else self.batches():
            for index, row in enumerate(batch.rows):
                if trimmed(row):
                    line = batch.line_of(index)
                    raise self.source.error(line, f"the table begins too far down; add --skip-lines {line - 1}")
        return not self.sample

    def _tidied(self, text: str) -> str:
        """Remove padding after closing quotes, which a strict reader would refuse."""
        if '"' not in text or self.separator == " ":
            return text
        return re.sub(rf'"(?<!"") +(?=[{re.escape(self.separator)}\n])', '"', text)


def flag(cell: str) -> int:
    """Return 1 or 0 for a cell of a 0/1 table, in any of its usual spellings, and -1 for any other cell."""
    word = cell.strip().lower()
    if word in _SET or word in _UNSET:
        return int(word in _SET)
    try:
        return {0.0: 0, 1.0: 1}.get(float(word.replace(",", ".")), -1)
    except ValueError:
        return -1


def trimmed(row: Row) -> Row:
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
        rows.extend(islice(filter(None, map(trimmed, reader)), _SAMPLE_ROWS))
    return rows


def separator_shares(sample: str) -> dict[str, float]:
    """Return, for each common separator, the share of the lines that hold it outside quotes."""
    lines = [line for line in _QUOTED.sub("q", sample).split("\n") if line.strip()]
    return {mark: sum(mark in line.strip() for line in lines) / max(1, len(lines)) for mark in SEPARATORS}


def likeliest_separator(source: Source) -> str:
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
