"""Judges a finished run from its topics alone: the results must be those of `panewise mine` on the input."""

import json
import subprocess
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from tests.support.topics import join_parts, read_committed
from tests.support.workers import PANEWISE, flags

ANSWER = ("window", "transactions", "min_count", "limited", "gap", "itemsets")
Result = dict[str, Any]


class Record(NamedTuple):
    partition: int
    offset: int
    value: bytes


class Violation(AssertionError):
    """The output breaks the promise of exactly once."""


@dataclass
class Evidence:
    """What a `read_committed` reader finds in a run's topics."""

    inputs: list[Record]
    outputs: list[bytes]
    dead_letters: list[bytes]

    @classmethod
    def read(cls, brokers: str, input: str, output: str) -> "Evidence":
        return cls(
            [Record(each.partition(), each.offset(), each.value()) for each in read_committed(brokers, input)],
            [each.value() for each in read_committed(brokers, output)],
            [each.value() for each in read_committed(brokers, f"{output}.dlq")],
        )


def verify(evidence: Evidence, scope: str, window: dict[str, int]) -> dict[str, int]:
    """Raise `Violation` at the first thing wrong, or return totals. `window` holds the window's options."""
    transactions: dict[int, list[Record]] = {}
    bad: Counter[bytes] = Counter()
    for record in evidence.inputs:
        if _is_transaction(record.value):
            transactions.setdefault(record.partition, []).append(record)
        elif record.value is not None:
            bad[record.value] += 1
    try:
        results = join_parts(evidence.outputs)
    except AssertionError as error:
        raise Violation(str(error)) from None
    _require(results, "there are no results")
    for name, times in Counter(result["id"] for result in results).items():
        _require(times == 1, f"repeated window {name}: published {times} times")
    (_verify_topic if scope == "topic" else _verify_partitions)(transactions, results, window)
    dead = Counter(evidence.dead_letters)
    _require(not bad - dead, f"lost dead letters: {list(bad - dead)[:5]}")
    _require(not dead - bad, f"repeated dead letters: {list(dead - bad)[:5]}")
    return {
        "records": len(evidence.inputs),
        "windows": len(results),
        "parts": len(evidence.outputs),
        "itemsets": sum(len(result["itemsets"]) for result in results),
        "dead letters": dead.total(),
    }


def mine(records: list[Record], window: dict[str, int]) -> list[Result]:
    """Return what `panewise mine` finds in these events. Its offsets index `records`."""
    if len(records) < window["pane_size"] * window["window_panes"]:
        return []
    command = (*PANEWISE, "mine", "-", *flags({"input_format": "jsonl", "format": "jsonl", **window}))
    return join_parts(_output(command, b"\n".join(record.value for record in records)).splitlines())


@cache
def _output(command: tuple[str, ...], stdin: bytes) -> bytes:
    done = subprocess.run(command, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _verify_partitions(transactions: dict[int, list[Record]], results: list[Result], window: dict[str, int]) -> None:
    for partition in sorted({*transactions, *(result["partition"] for result in results)}):
        records = transactions.get(partition, [])
        published = [result for result in results if result["partition"] == partition]
        expected = mine(records, window)
        for result in expected:
            for field in ("first_offset", "last_offset"):
                result[field] = records[result[field]].offset
        _compare(f"partition {partition}", published, expected, ("first_offset", "last_offset", *ANSWER))


def _verify_topic(transactions: dict[int, list[Record]], results: list[Result], window: dict[str, int]) -> None:
    """Recover the panes from how consecutive windows' ranges differ, then mine those panes as one stream."""
    size, length = window["pane_size"], window["window_panes"]
    _require(len(results) > length, f"{len(results)} windows are too few to judge")
    windows = [_records_in(result["ranges"], transactions) for result in results]
    panes = [old - new for old, new in pairwise(windows[: length + 1])]
    panes += [new - old for old, new in pairwise(windows)]
    for number, records in enumerate(windows):
        held = panes[number : number + length]
        whole = all(len(pane) == size for pane in held) and records == set().union(*held)
        _require(whole, f"lost or different window near {results[number]['id']}: windows do not differ by one pane")
    merged = [record for pane in panes for record in sorted(pane)]
    for partition, records in transactions.items():
        taken = [record for record in merged if record.partition == partition]
        _require(taken == records[: len(taken)], f"lost, repeated or reordered records in partition {partition}")
    left = sum(map(len, transactions.values())) - len(merged)
    _require(left < size, f"lost windows: the last {left} transactions are in none")
    _compare("the topic", results, mine(merged, window), ANSWER)


def _records_in(ranges: list[dict[str, int]], transactions: dict[int, list[Record]]) -> set[Record]:
    found = set()
    for each in ranges:
        records = transactions[each["partition"]]
        start = bisect_left(records, each["first_offset"], key=lambda record: record.offset)
        stop = bisect_right(records, each["last_offset"], key=lambda record: record.offset)
        found.update(records[start:stop])
    return found


def _compare(place: str, published: list[Result], expected: list[Result], fields: tuple[str, ...]) -> None:
    for found, wanted in zip(published, expected, strict=False):
        for field in fields:
            _require(
                found[field] == wanted[field],
                f"lost or different window {wanted['window']} of {place}: {found['id']} has another {field}",
            )
    _require(len(published) == len(expected), f"lost or extra windows: {place} has {len(published)} of {len(expected)}")


def _is_transaction(value: bytes | None) -> bool:
    try:
        return isinstance(json.loads(value)["items"], list)
    except (ValueError, TypeError, KeyError):
        return False


def _require(condition: object, message: str) -> None:
    if not condition:
        raise Violation(message)
