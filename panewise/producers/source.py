"""A file or standard input, gzipped or not, as blocks of whole lines."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from panewise.errors import InputError
from panewise.producers.options import FileOptions

MAX_LINE = 1 << 24
"""Characters in one line: room for the largest transaction."""
BLOCK_BYTES = 1 << 19
NEWLINE = ord("\n")

_SAMPLE_CHARACTERS = 1 << 16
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
        rest = self._blocks()
        opening: list[Block] = []
        for block in rest:
            if block.data.strip():
                opening.append(block)
                break
        self.blocks: Iterator[Block] = chain(opening, rest)
        head = opening[0].data.decode() if opening else ""
        self.sample = head[: head.find("\n", _SAMPLE_CHARACTERS) + 1 or None]
        """The first lines, from which the file's shape is judged."""

    def error(self, line: int, problem: str) -> InputError:
        """Return the error for a problem on one line."""
        return InputError(f"{self.name}, line {line}: {problem}")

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
        at = text.find("\0")
        if at < 0:
            try:
                return text.replace("\ufeff", "").encode()
            except UnicodeEncodeError as error:
                at, text = error.start, error.object
        raise self.error(
            line + text.count("\n", 0, at),
            f"not {self.options.encoding or 'UTF-8'} text; give its encoding, such as --encoding cp1252 or "
            "--encoding utf-16, or save a workbook as CSV",
        )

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
        return stream.read if stream.seekable() else stream.read1
