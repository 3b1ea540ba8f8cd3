"""The checkpoint: what a committed offset's metadata says about the window that ends there."""

import hashlib
import re
from typing import NamedTuple

import orjson

from panewise.errors import ServiceError

VERSION = 1

_VERSIONED = re.compile(r"panewise/([1-9][0-9]{0,8}) ")
_NUMBER = " ([0-3][0-9a-f]{15})"
_FIELDS = re.compile("([0-9a-f]{16}) ([0-9a-f]{16})" + _NUMBER * 6 + " ([01])")


class Mark(NamedTuple):
    """A place in a partition: the record at `offset`, after the first `done` of the transactions that it holds."""

    offset: int
    done: int = 0


class Checkpoint(NamedTuple):
    """All that comes before `position` is published, and re-reading from `start` rebuilds the window."""

    topic: str
    """The fingerprint of the topic's id."""
    settings: str
    """The fingerprint of the settings that shape panes."""
    start: Mark
    position: Mark
    transactions: int = 0
    """How many lie between `start` and `position`."""
    window: int = 0
    """The number of the next result."""
    horizon: int = 0
    """In topic scope, the event time up to which the partition's owner has read."""
    gap: bool = False
    """Whether the next result must say that records were lost."""

    def metadata(self) -> str:
        """Return the text to commit with `position.offset`. It is ASCII, and always of the same length."""
        numbers = (*self.start, self.position.done, self.transactions, self.window, self.horizon)
        words = [self.topic, self.settings, *(f"{number:016x}" for number in numbers), str(int(self.gap))]
        return f"panewise/{VERSION} " + " ".join(words)

    @classmethod
    def parse(cls, offset: int, metadata: str | None) -> "Checkpoint | None":
        """Read a committed offset's metadata. Return None if it is no checkpoint for that offset."""
        head = _VERSIONED.match(metadata or "")
        if head is None:
            return None
        if int(head[1]) > VERSION:
            raise ServiceError(f"the group has a checkpoint of version {head[1]}, from a later Panewise: upgrade")
        fields = _FIELDS.fullmatch(head.string, head.end())
        if fields is None:
            return None
        topic, settings, *numbers, gap = fields.groups()
        first, skipped, done, transactions, window, horizon = (int(number, 16) for number in numbers)
        start, position = Mark(first, skipped), Mark(offset, done)
        if start > position:
            return None
        return cls(topic, settings, start, position, transactions, window, horizon, gap == "1")


def fingerprint(*values: object) -> str:
    """Return 16 hexadecimal digits that stand for some JSON values."""
    return hashlib.sha256(orjson.dumps(values)).hexdigest()[:16]
