"""What one record means: a transaction, a record that is filtered out, or a bad record and why.

These are the whole rules. The decoder's kernels take only the records on which they are sure to agree.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from panewise.errors import InputError
from panewise.producers.batches import quoted, within_limits
from panewise.worker.events import EventOptions
from panewise.worker.events_paths import MISSING, EventPath, fields_of

JSON_OPENINGS = (b'{"', b'["')
PREFIX_BYTES = 5
"""Schema Registry's prefix is a zero byte and a 4-byte schema id."""

_CONTAINERS = (dict, list)
_EXACT_FLOATS = 2.0**53
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_AVRO_MARKS = (b"Obj\x01", b"\xc3\x01")
_PROTOBUF_OPENINGS = (b"\x00\x08", b"\x00\x09", b"\x00\x0a", b"\x00\x0d", b"\x00\x10", b"\x00\x12")
"""The index of a schema's first message, then the tag of its first or second field."""
_CONDITION = re.compile(r"""((?:\["[^"]*"\]|\['[^']*'\]|[^=])++)=(.*)""", re.DOTALL)


class BadRecord(Exception):
    """The record is not a transaction. The message is the reason: one short line with no control characters."""


class Condition:
    """The `--where` options on one path. An event passes if the path holds any of their values."""

    def __init__(self, path: str, values: list[str]) -> None:
        self.path = EventPath(path, "--where")
        self.texts = frozenset(values)
        self.others = set(values)
        """The names that a value other than a string may have: `7.0` stands for the number 7 too."""
        for value in values:
            with suppress(orjson.JSONDecodeError, BadRecord):
                if type(number := orjson.loads(value)) is float:
                    self.others.add(_name(number))

    def holds(self, event: Any) -> bool:
        """Tell whether an event passes."""
        found = self.path.find(event)
        for value in found if type(found) is list else (found,):
            with suppress(BadRecord):
                if type(value) is str:
                    if value in self.texts:
                        return True
                elif value is not MISSING and ("null" if value is None else _name(value)) in self.others:
                    return True
        return False


class Rules:
    """The event options, parsed."""

    def __init__(self, options: EventOptions) -> None:
        self.text = options.value_format == "text"
        if self.text and (options.items or options.where):
            raise InputError("--items and --where look into JSON; they cannot be used with --value-format text")
        self.paths = [EventPath(text, "--items") for text in dict.fromkeys(options.items)]
        last_keys = Counter(path.steps[-1] for path in self.paths if not path.spreads)
        self.labels = [f"{path.steps[-1] if last_keys[path.steps[-1]] == 1 else path.text}=" for path in self.paths]
        """What precedes each path's single value: its last key, or all of it where two paths end alike."""
        wanted: dict[str, list[str]] = {}
        for condition in options.where:
            if not (match := _CONDITION.fullmatch(condition)):
                raise InputError(f"--where {quoted(condition, 80)} must be PATH=VALUE, as in 'event=Order Completed'")
            wanted.setdefault(match[1], []).append(match[2])
        self.conditions = [Condition(path, values) for path, values in wanted.items()]

    def transaction(self, value: bytes) -> list[str] | None:
        """Return a record's distinct items, or None if it is filtered out. Raise `BadRecord` for anything else."""
        if self.text:
            return within_limits(_words(value), BadRecord)
        event = _parse(value)
        if not all(condition.holds(event) for condition in self.conditions):
            return None
        return within_limits(self._picked(event) if self.paths else _listed(event), BadRecord)

    def _picked(self, event: Any) -> Iterator[str]:
        finds = [path.find(event) for path in self.paths]
        if all(found is MISSING for found in finds):
            wanted = " or ".join(quoted(path.text, 80) for path in self.paths[:4])
            raise BadRecord(f"no field {wanted}; the event's fields are: {fields_of(event)}")
        for path, label, found in zip(self.paths, self.labels, finds, strict=True):
            if found is not MISSING:
                for value in found if path.spreads else (found,):
                    yield from _items(value, "" if path.spreads else label, event)


def _without_prefix(value: bytes) -> bytes:
    return value[PREFIX_BYTES:] if len(value) > PREFIX_BYTES and not value[0] else value


def is_text(value: bytes) -> bool:
    """Tell whether this is UTF-8 with no zero byte."""
    try:
        return b"\0" not in value and (value.isascii() or bool(value.decode()))
    except UnicodeDecodeError:
        return False


def _words(value: bytes) -> Iterator[str]:
    if not is_text(value):
        raise BadRecord(_binary_reason(value))
    if value.startswith(JSON_OPENINGS):
        raise BadRecord("JSON, not items between spaces; leave out --value-format text")
    return map(bytes.decode, value.split())


def _parse(value: bytes) -> Any:
    body = _without_prefix(value)
    try:
        event = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        opens_as_json = body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
        if _BINARY.search(body if opens_as_json else value) or not (opens_as_json or is_text(value)):
            raise BadRecord(_binary_reason(value)) from None
        advice = "" if opens_as_json or not body.strip() else "; for items between spaces, use --value-format text"
        raise BadRecord(f"not JSON: {error.msg} at character {error.pos}{advice}") from None
    if type(event) not in _CONTAINERS:
        raise BadRecord("a single JSON value, not an object or an array")
    return event


def _binary_reason(value: bytes) -> str:
    body = _without_prefix(value)
    if len(body) < len(value):
        likely, other = ("Protobuf", "Avro") if body.startswith(_PROTOBUF_OPENINGS) else ("Avro", "Protobuf")
        schema = int.from_bytes(value[1:PREFIX_BYTES])
        kind = f"{likely} (or possibly {other}) with Schema Registry's prefix, schema id {schema}"
    elif value.startswith(_AVRO_MARKS):
        kind = "Avro"
    else:
        kind = "not UTF-8 text, perhaps Avro or Protobuf"
    return f"{kind}; only JSON and text values can be read"


def _listed(event: Any) -> Iterator[str]:
    values = event if type(event) is list else event.get("items", MISSING)
    if values is MISSING:
        raise BadRecord(f"no field 'items'; choose another with --items; the event's fields are: {fields_of(event)}")
    if type(values) is not list:
        raise BadRecord("'items' is not a list; to take an object or a single value, use --items items")
    return _items(values, "", event)


def _items(found: Any, label: str, event: Any) -> Iterator[str]:
    if type(found) is dict:
        labelled = [(f"{key}=", value) for key, value in found.items()]
    else:
        labelled = [("", value) for value in found] if type(found) is list else [(label, found)]
    for prefix, value in labelled:
        if type(value) in _CONTAINERS:
            raise BadRecord(
                "a list or an object where an item should be; reach into it with --items; "
                f"the event's fields are: {fields_of(event)}"
            )
        if value is not None and value != "":
            yield prefix + _name(value)


def _name(value: Any) -> str:
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) is float and value.is_integer():
        # The parser turns an integer beyond 64 bits into a float, and so would merge it with its neighbours.
        if abs(value) >= _EXACT_FLOATS:
            raise BadRecord(f"the number {value:.6g} is too large to keep exactly; send it as a string")
        return str(int(value))
    return str(value)
