"""Searching, copying, comparing and hashing text many bytes at a time, for the kernels that find and name items.

Each of these may touch up to STRIDE bytes past what it is asked about, so a text must be padded.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from panewise.arrays import Bytes
from panewise.intrinsics import GIVES_INTEGER, WORD, Code, primitive
from panewise.jit import inner
from panewise.vectors import CHUNK, copy_chunk, load_word

STRIDE = CHUNK
"""Bytes that one search looks at, and one copy moves."""

_BYTE = ir.IntType(8)
_BYTES = ir.VectorType(_BYTE, STRIDE)


def padded(data: bytes | memoryview) -> Bytes:
    """Return a writable copy of `data`, with STRIDE zero bytes after it."""
    return np.frombuffer(bytearray().join((data, bytes(STRIDE))), np.uint8)


def _compared(code: Code, relation: str) -> Any:
    builder = code.builder
    text = builder.load(code.pointer(0, code.integer(1), _BYTES, WORD(STRIDE)), align=1)
    byte = code.repeat(code.integer(2), _BYTES)
    return builder.zext(builder.bitcast(builder.icmp_signed(relation, text, byte), ir.IntType(STRIDE)), WORD)


@primitive(GIVES_INTEGER)
def bytes_equal(code: Code) -> Any:
    """bytes_equal(text, at, byte): a bit for each of STRIDE bytes that is `byte`."""
    return _compared(code, "==")


@primitive(GIVES_INTEGER)
def bytes_below(code: Code) -> Any:
    """bytes_below(text, at, byte): a bit for each of STRIDE bytes that is below `byte`, or is not ASCII."""
    return _compared(code, "<")


@inner
def word_at(text: Bytes, at: int, length: int) -> np.uint64:
    """Return the first eight of `length` bytes as one word. The length is above 0."""
    return np.uint64(load_word(text, at)) & ~np.uint64(0) >> np.uint64(64 - 8 * min(length, 8))


@inner
def copy_span(text: Bytes, begin: int, end: int, out: Bytes, size: int) -> int:
    """Append `text[begin:end]`, which may be empty, to the `size` bytes in `out`, and return the new size."""
    copy_chunk(out, size, text, begin)
    done = STRIDE
    while done < end - begin:
        copy_chunk(out, size + done, text, begin + done)
        done += STRIDE
    return size + end - begin


@inner
def same_bytes(text: Bytes, begin: int, end: int, other: Bytes, other_begin: int, other_end: int) -> bool:
    """Tell whether two spans hold the same bytes."""
    if end - begin != other_end - other_begin:
        return False
    while begin < end:
        if word_at(text, begin, end - begin) != word_at(other, other_begin, end - begin):
            return False
        begin += 8
        other_begin += 8
    return True


@inner
def hash_of(text: Bytes, begin: int, end: int, seed: int) -> np.uint64:
    """Return a hash of a span. Its high bits are the best mixed."""
    mixed = np.uint64(seed)
    while begin < end:
        mixed = (mixed ^ mixed >> np.uint64(29) ^ word_at(text, begin, end - begin)) * np.uint64(0x9E3779B97F4A7C15)
        begin += 8
    return mixed
