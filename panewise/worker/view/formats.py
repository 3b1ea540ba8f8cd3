"""A result in each of `mine`'s formats. Names and counts are formatted once each, and a kernel joins the lines."""

from collections.abc import Callable, Iterator

from panewise.worker.encode import Result
from panewise.worker.settings import Settings


def _jsonl(result: Result, settings: Settings) -> Iterator[bytes]:
    for part in result.parts():
        yield part
        yield b"\n"


WRITERS: dict[str, Callable[[Result, Settings], Iterator[bytes]]] = {"jsonl": _jsonl}
