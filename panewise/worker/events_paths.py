"""Paths into parsed JSON events, such as `order.lines[*].sku`."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from panewise.errors import InputError
from panewise.producers.batches import quoted

MISSING = object()
"""What a path gives in an event that lacks it."""

_STEP = re.compile(r"""\.?\[\*\]|\.?\["([^"]*)"\]|\.?\['([^']*)'\]|\.([^.\[\]]+)""")
_PLAIN_KEY = re.compile(r"[\w@$:/ -]{1,40}")
_LISTED_FIELDS = 12
_LISTED_DEPTH = 5


class EventPath:
    """Keys joined by dots, with `[*]` for each element of a list and `["a.b"]` for a key that holds a dot."""

    def __init__(self, text: str, option: str) -> None:
        self.text = text
        body = text.removeprefix("$") if text.startswith(("$.", "$[")) else text
        body = body if body.startswith((".", "[")) else "." + body
        matches = list(_STEP.finditer(body))
        if sum(len(match[0]) for match in matches) != len(body) or not text.isprintable():
            raise InputError(
                f"{option} {quoted(text, 80)} is not a path; write keys, dots and [*], as in 'lines[*].sku'"
            )
        self.steps = tuple(match[match.lastindex] if match.lastindex else None for match in matches)
        """Keys, and None for each `[*]`."""
        self.spreads = None in self.steps

    def find(self, event: Any) -> Any:
        """Return the value at this path, the list of all its values if it has a `[*]`, or `MISSING`."""
        values, met_empty_list = [event], False
        for key in self.steps:
            if key is None:
                met_empty_list |= [] in values
                values = [element for value in values if type(value) is list for element in value]
            else:
                values = [value[key] for value in values if type(value) is dict and key in value]
        if not values and not met_empty_list:
            return MISSING
        return values if self.spreads else values[0]


def fields_of(event: Any) -> str:
    """List the first few paths that an event does have. No value is shown."""
    paths = list(islice(_leaves(event, "", _LISTED_DEPTH), _LISTED_FIELDS + 1))
    if len(paths) > _LISTED_FIELDS and type(event) is dict:
        paths = list(islice(_leaves(event, "", 1), _LISTED_FIELDS + 1))
    return ", ".join(paths[:_LISTED_FIELDS]) + (", ..." if len(paths) > _LISTED_FIELDS else "") or "none"


def _leaves(value: Any, path: str, depth: int) -> Iterator[str]:
    if depth and value and type(value) is dict:
        for key, child in value.items():
            step = f".{key}" if _PLAIN_KEY.fullmatch(key) else f"[{quoted(key)}]"
            yield from _leaves(child, path + step, depth - 1)
    elif depth and value and type(value) is list and type(value[0]) in (dict, list):
        yield from _leaves(value[0], path + "[*]", depth - 1)
    else:
        yield path.removeprefix(".")
