"""A file or standard input, gzipped or not, as blocks of whole lines."""

import codecs
import gzip
import io
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain, dropwhile
from select import select
from typing import NamedTuple, cast

import numpy as np

from panewise.errors import InputError
from panewise.producers.options import FileOptions

MAX_LINE = 1 << 24
"""Characters in one line: room for the largest transaction."""
BLOCK_BYTES = 1 << 19
NEWLINE = ord("\n")

_SAMPLE_SIZE = 1 << 16
_SAMPLE_SECONDS = 0.2
_GZIP = b"\x1f\x8b"


class Block(NamedTuple):
    """Lines in UTF-8, each ending in a line feed, and the number of the first."""

    data: bytes
    line: int


class Source:
    """One pass over a file. From a pipe, lines are handed on as soon as they come."""

    def __init__(self, path: str, options: FileOptions) -> None:
        self.path = path
        self.name = "standard input" if path == "-" else path
        self.options = options
        self._pipe: io.BufferedReader | None = None
        rest = self._blocks()
        opening = self._opening(rest)
        self.blocks: Iterator[Block] = chain(opening, rest)
        head = b"".join(block.data for block in opening).decode()
        self.sample = head[: head.find("\n", _SAMPLE_SIZE) + 1 or None]
        """The first lines, from which the file's shape is judged."""
        self.first_line = opening[0].line if opening else 1

    def error(self, line: int, problem: str) -> InputError:
        """Return the error for a problem on one line."""
        return InputError(f"{self.name}, line {line}: {problem}")

    def _opening(self, blocks: Iterator[Block]) -> list[Block]:
        """Take blocks from the first that is not blank: enough for the sample, or all that a pipe soon delivers."""
        opening: list[Block] = []
        size, deadline = 0, 0.0
        for block in dropwhile(lambda block: block.data.isspace(), blocks):
            opening.append(block)
            size += len(block.data)
            deadline = deadline or time.monotonic() + _SAMPLE_SECONDS
            left = deadline - time.monotonic()
            if size >= _SAMPLE_SIZE or (self._pipe and (left < 0 or not select([self._pipe], [], [], left)[0])):
                break
        return opening

    def _blocks(self) -> Iterator[Block]:
        line, rest = 1, ""
        for piece in self._pieces():
            text = rest + piece
            if len(text) > MAX_LINE and not 0 <= text.find("\n") <= MAX_LINE:
                raise self.error(line, f"longer than {MAX_LINE:,} characters; a line is one transaction")
            cut = text.rfind("\n") + 1
            text, rest = text[:cut], text[cut:]
            while text and line <= self.options.skip_lines:
                *skipped, text = text.split("\n", min(self.options.skip_lines - line + 1, len(text)))
                line += len(skipped)
            if text:
                data = self._encoded(text, line)
                yield Block(data, line)
                line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == NEWLINE))

    def _encoded(self, text: str, line: int) -> bytes:
        at, problem = text.find("\0"), "a zero byte, which text does not hold"
        if at < 0:
            try:
                return text.replace("\ufeff", "").encode()
            except UnicodeEncodeError as error:
                at, text, problem = error.start, error.object, f"not {self.options.encoding or 'UTF-8'} text"
        advice = "give the file's encoding, such as --encoding cp1252 or --encoding utf-16, or save a workbook as CSV"
        raise self.error(line + text.count("\n", 0, at), f"{problem}; {advice}")

    def _pieces(self) -> Iterator[str]:
        """Yield the decoded text, ending in a line feed. Bytes that do not decode become lone surrogates."""
        encoding = self.options.encoding or "utf-8"
        try:
            "".encode(encoding)  # Unlike a look-up, this refuses codecs that are not for text.
            decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("surrogateescape"), True)
            with ExitStack() as stack:
                read = self._open(stack)
                while data := read(BLOCK_BYTES):
                    yield decoder.decode(data)
            yield decoder.decode(b"", True) + "\n"
        except LookupError:
            raise InputError(f"--encoding {encoding}: no such encoding; try utf-8, cp1252 or utf-16") from None
        except UnicodeError:
            raise InputError(f"{self.name} is not {encoding} text; check --encoding") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self.name} is a damaged or incomplete gzip file: {error}") from None
        except OSError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}") from None

    def _open(self, stack: ExitStack) -> Callable[[int], bytes]:
        stream = cast(
            io.BufferedReader, sys.stdin.buffer if self.path == "-" else stack.enter_context(open(self.path, "rb"))
        )
        if not hasattr(stream, "peek"):
            stream = io.BufferedReader(stream)
        if stream.peek(2).startswith(_GZIP):
            return stack.enter_context(gzip.GzipFile(fileobj=stream)).read
        if stream.seekable():
            return stream.read
        self._pipe = stream
        return stream.read1
