"""A result in each of `mine`'s formats.

Each name and each distinct figure is formatted once, in Python, and a kernel joins them into lines.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panewise.arrays import Floats, Ints, Longs, starts_of
from panewise.miners.itemsets import Itemsets
from panewise.worker.encode import Result
from panewise.worker.logs import printable
from panewise.worker.spelling import itemset_lines
from panewise.worker.view.figures import counted, percent
from panewise.worker.vocabulary import Names

CHUNK_ROWS = 1 << 16
REMEMBERED_NAMES = 1 << 14

_NO_FRAME = Names.of([b"", b"", b""])
_NEEDS_QUOTES = re.compile(r'^[#"]|^=>$| ')
_FORMULA_AFTER_SEMICOLON = re.compile(r';(?=[ \\"]*[=+\-@])')


class _Column(NamedTuple):
    """Row `r` gets `texts[picks[r]]`."""

    texts: Sequence[bytes]
    picks: Ints | Longs


class _RuleRows(NamedTuple):
    antecedents: Itemsets
    """Each has the count of its whole rule."""
    consequents: Ints
    confidences: Floats
    lifts: Floats


def table(result: Result, sliding: bool) -> Iterator[bytes]:
    """Write aligned columns for people. The items come last, since their width has no bound."""
    header, total = result.header, result.header["transactions"]
    facts = [counted(total, "transaction"), f"min count {header['min_count']:,}", counted(result.size, "itemset")]
    facts += [] if result.rules is None else [counted(len(result.rules.lifts), "rule")]
    facts += ["limited"] * header["limited"]
    yield ("\n" * bool(header["window"]) + f"{_title(result)}: {', '.join(facts)}\n").encode()
    names, width = _spelled(result, printable), max(len("count"), len(f"{total:,}"))

    def counts(rows: Itemsets) -> _Column:
        return _figures(rows.counts, lambda count: f"{count:>{width},} {percent(count / total):>8}  ")

    if result.size:
        yield f"\n{'count':>{width}}  support  itemset\n".encode()
    for rows in _itemset_chunks(result):
        yield _lines([counts(rows)], rows, names, b" + ", [_constant("\n", rows)])
    if result.rules is not None and len(result.rules.lifts):
        yield f"\n{'count':>{width}}  support  confidence    lift  rule\n".encode()
    for rows, consequents, confidences, lifts in _rule_chunks(result):
        before = [counts(rows), _figures(confidences, "{:>10.2%} ".format), _figures(lifts, "{:>7.2f}  ".format)]
        after = [_constant(" => ", rows), _Column(names, consequents), _constant("\n", rows)]
        yield _lines(before, rows, names, b" + ", after)


def jsonl(result: Result, sliding: bool) -> Iterator[bytes]:
    """Write the records that a worker would publish."""
    for part in result.parts():
        yield b"".join((part.data, b"\n"))


def csv(result: Result, sliding: bool) -> Iterator[bytes]:
    """Write one table for all windows: of the rules if they were asked for, or else of the itemsets.

    Items are a JSON array in one cell, so that any name comes back unchanged and none is taken for a formula.
    """
    window, total = result.header["window"], result.header["transactions"]
    names = _spelled(result, _csv_name)

    def counts(rows: Itemsets) -> _Column:
        return _figures(rows.counts, lambda count: f"{count},{count / total!r}")

    if result.rules is None:
        yield b"" if window else b"window,items,length,count,support\n"
        for rows in _itemset_chunks(result):
            after = [_figures(np.diff(rows.starts), ']",{},'.format), counts(rows), _constant("\n", rows)]
            yield _lines([_constant(f'{window},"[', rows)], rows, names, b",", after)
        return
    yield b"" if window else b"window,antecedent,consequent,count,support,confidence,lift\n"
    for rows, consequents, confidences, lifts in _rule_chunks(result):
        after = [_constant(']","[', rows), _Column(names, consequents), _constant(']",', rows), counts(rows)]
        after += [_figures(confidences, ",{!r}".format), _figures(lifts, ",{!r}\n".format)]
        yield _lines([_constant(f'{window},"[', rows)], rows, names, b",", after)


def fimi(result: Result, sliding: bool) -> Iterator[bytes]:
    """Write `items (count)` lines. If the window slides, a comment line comes before each."""
    if sliding:
        yield f"# {_title(result)}\n".encode()
    names = _spelled(result, _fimi_name)
    for rows in _itemset_chunks(result):
        yield _lines([], rows, names, b" ", [_figures(rows.counts, " ({})\n".format)])
    for rows, consequents, confidences, lifts in _rule_chunks(result):
        after = [_constant(" => ", rows), _Column(names, consequents), _figures(rows.counts, " ({}".format)]
        after += [_figures(confidences, ", {:.6g}".format), _figures(lifts, ", {:.6g})\n".format)]
        yield _lines([], rows, names, b" ", after)


WRITERS: dict[str, Callable[[Result, bool], Iterator[bytes]]] = {one.__name__: one for one in (table, jsonl, csv, fimi)}


def _title(result: Result) -> str:
    return "window {window}, rows {first_offset}-{last_offset}".format_map(result.header)


def _json_name(name: str) -> str:
    """Return a JSON string in which everything that a terminal would obey or hide is escaped."""
    return encode_basestring(name) if name.isprintable() else encode_basestring_ascii(name)


def _csv_name(name: str) -> str:
    # Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon.
    return _FORMULA_AFTER_SEMICOLON.sub(r"\\u003b", _json_name(name)).replace('"', '""')


def _fimi_name(name: str) -> str:
    return name if name.isprintable() and not _NEEDS_QUOTES.search(name) else _json_name(name)


def _spelled(result: Result, spell: Callable[[str], str]) -> list[bytes]:
    return list(map(_remembered(spell), result.names))


@cache
def _remembered(spell: Callable[[str], str]) -> Callable[[str], bytes]:
    """Most of a window's names were in the last window too."""
    return lru_cache(REMEMBERED_NAMES)(lambda name: spell(name).encode())


def _itemset_chunks(result: Result) -> Iterator[Itemsets]:
    items, starts, counts = result.itemsets
    for first in range(0, len(counts), CHUNK_ROWS):
        own = starts[first : first + CHUNK_ROWS + 1]
        yield Itemsets(items[own[0] : own[-1]], own - own[0], counts[first : first + CHUNK_ROWS])


def _rule_chunks(result: Result) -> Iterator[_RuleRows]:
    items, starts, counts = result.itemsets
    if (rules := result.rules) is None:
        return
    for first in range(0, len(rules.lifts), CHUNK_ROWS):
        rows = slice(first, first + CHUNK_ROWS)
        chosen, consequents = rules.itemsets[rows], rules.consequents[rows]
        lengths = starts[chosen + 1] - starts[chosen]
        places = starts_of(lengths)
        whole = items[np.arange(places[-1]) + np.repeat(starts[chosen] - places[:-1], lengths)]
        antecedents = Itemsets(whole[whole != np.repeat(consequents, lengths)], starts_of(lengths - 1), counts[chosen])
        yield _RuleRows(antecedents, consequents, rules.confidences[rows], rules.lifts[rows])


def _figures(values: NDArray[Any], spell: Callable[[Any], str]) -> _Column:
    distinct, picks = np.unique(values, return_inverse=True)
    return _Column([spell(value).encode() for value in distinct.tolist()], picks)


def _constant(text: str, rows: Itemsets) -> _Column:
    return _Column([text.encode()], np.zeros(len(rows.counts), np.int32))


def _lines(before: list[_Column], rows: Itemsets, names: list[bytes], separator: bytes, after: list[_Column]) -> bytes:
    """Write each row as its columns `before`, its items with `separator` between them, and its columns `after`."""
    texts = [separator + name for name in names] + names
    bounds = rows.starts + np.arange(len(rows.starts)) * (len(before) + len(after))
    picks, holds_item = np.empty(bounds[-1], np.int32), np.ones(bounds[-1], np.bool_)
    places = [bounds[:-1] + i for i in range(len(before))] + [bounds[1:] + i for i in range(-len(after), 0)]
    for column, place in zip(before + after, places, strict=True):
        picks[place], holds_item[place] = column.picks + len(texts), False
        texts += column.texts
    picks[holds_item] = rows.items
    picks[bounds[:-1] + len(before)] += len(names)
    # To the kernel, all the picks are one itemset with a count of one digit, which is then cut off.
    everything = Itemsets(picks, np.array([0, len(picks)]), np.ones(1, np.int64))
    return itemset_lines(everything, Names.of(texts), _NO_FRAME, 0).text[:-1].tobytes()
