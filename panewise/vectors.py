"""Bit counting and block moves on explicit 512-bit vectors, for kernels to call.

The rows that these work on are often one or two vectors long, which LLVM's loop vectoriser would leave to its scalar
tail. LLVM narrows the vectors to what the CPU has.
"""

from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from llvmlite import ir

from panewise.arrays import Words
from panewise.intrinsics import GIVES_INTEGER, GIVES_NOTHING, GIVES_WORD, INT, SHORT, WORD, Code, primitive

BLOCK = 8
"""Words in a vector. The length of a bit row is a multiple of this."""
TILE = 64
"""Rows that `count_across` counts at once."""
CHUNK = 32
"""Bytes that `copy_chunk` moves."""
ONE = np.uint64(1)

_WORDS = ir.VectorType(WORD, BLOCK)
_CHUNK = ir.VectorType(ir.IntType(8), CHUNK)


def row_words(bits: int) -> int:
    """Return the length of a bit row that holds `bits`."""
    return max(1, -(-bits // (64 * BLOCK))) * BLOCK


def bit_rows(rows: int, words: int, allocate: Callable[[int, type[np.uint64]], Words] = np.zeros) -> Words:
    """Return a matrix of bit rows that start on cache lines."""
    flat = allocate(rows * words + BLOCK, np.uint64)
    skip = -addressof(c_char.from_buffer(flat.data)) // 8 % BLOCK
    return flat[skip : skip + rows * words].reshape(rows, words)


def _both(code: Code, first: int, second: int, offset: Any) -> Any:
    a, b = (code.builder.load(code.pointer(row, offset, _WORDS, WORD(BLOCK)), align=8) for row in (first, second))
    return code.builder.and_(a, b)


def _count(code: Code, *spans: tuple[Any, Any, Any]) -> Any:
    builder, total = code.builder, code.variable(_WORDS(None))
    for start, stop, change in spans:
        with code.steps(start, stop, BLOCK) as (offset, _):
            bits = code.call("llvm.ctpop.v8i64", _WORDS, _both(code, 0, 1, offset))
            builder.store(change(builder.load(total), bits), total)
    return code.call("llvm.vector.reduce.add.v8i64", WORD, builder.load(total))


@primitive(GIVES_INTEGER)
def popcount(code: Code) -> Any:
    """popcount(word): the number of set bits."""
    return code.builder.ctpop(code.integer(0))


@primitive(GIVES_INTEGER)
def lowest_bit(code: Code) -> Any:
    """lowest_bit(word): the position of the lowest set bit."""
    return code.builder.cttz(code.integer(0), ir.IntType(1)(0))


@primitive(GIVES_INTEGER)
def count_both(code: Code) -> Any:
    """count_both(a, b): the number of bits that are set in both rows."""
    return _count(code, (WORD(0), code.array(0).nitems, code.builder.add))


@primitive(GIVES_INTEGER)
def count_change(code: Code) -> Any:
    """count_change(a, b): `count_both` of the first halves of the rows, less that of the second."""
    middle = code.builder.lshr(code.array(0).nitems, WORD(1))
    return _count(code, (WORD(0), middle, code.builder.add), (middle, code.array(0).nitems, code.builder.sub))


@primitive(GIVES_NOTHING)
def intersect(code: Code) -> None:
    """intersect(out, a, b): store the bits that are set in both rows."""
    with code.steps(WORD(0), code.array(0).nitems, BLOCK) as (offset, _):
        code.builder.store(_both(code, 1, 2, offset), code.pointer(0, offset, _WORDS, WORD(BLOCK)), align=8)


@primitive(GIVES_WORD)
def filled_words(code: Code) -> Any:
    """filled_words(row, at, stop): a bit for each word that is not 0, of up to 64 words in whole vectors."""
    builder, start, found = code.builder, code.integer(1), code.variable(WORD(0))
    with code.steps(start, code.integer(2), BLOCK) as (offset, _):
        filled = builder.icmp_unsigned("!=", _both(code, 0, 0, offset), _WORDS(None))
        bits = builder.shl(builder.zext(builder.bitcast(filled, ir.IntType(BLOCK)), WORD), builder.sub(offset, start))
        builder.store(builder.or_(builder.load(found), bits), found)
    return builder.load(found)


@primitive(GIVES_NOTHING)
def count_across(code: Code) -> None:
    """count_across(out, row, columns): `count_both` of `row` with each of TILE rows, which are given as columns."""
    builder, totals = code.builder, [code.variable(_WORDS(None)) for _ in range(TILE // BLOCK)]
    with code.steps(WORD(0), code.array(1).nitems, 1) as (w, _):
        word = code.repeat(builder.load(code.pointer(1, w, WORD, WORD(1))), _WORDS)
        for part, total in enumerate(totals):
            at = builder.add(builder.mul(w, WORD(TILE)), WORD(part * BLOCK))
            both = builder.and_(word, builder.load(code.pointer(2, at, _WORDS, WORD(BLOCK)), align=8))
            builder.store(builder.add(builder.load(total), code.call("llvm.ctpop.v8i64", _WORDS, both)), total)
    counts = ir.VectorType(SHORT, BLOCK)
    for part, total in enumerate(totals):
        out = code.pointer(0, WORD(part * BLOCK), counts, WORD(BLOCK))
        builder.store(builder.trunc(builder.load(total), counts), out, align=2)


@primitive(GIVES_WORD)
def take_flags(code: Code) -> Any:
    """take_flags(flags, at): 64 bytes of the flattened array as the bits of a word. The bytes are cleared."""
    builder, kind = code.builder, ir.VectorType(ir.IntType(8), 64)
    flags = code.pointer(0, code.integer(1), kind, WORD(64))
    word = builder.bitcast(builder.icmp_unsigned("!=", builder.load(flags, align=1), kind(None)), WORD)
    builder.store(kind(None), flags, align=1)
    return word


@primitive(GIVES_WORD)
def load_word(code: Code) -> Any:
    """load_word(text, at): eight bytes as one word."""
    return code.builder.load(code.pointer(0, code.integer(1), WORD, WORD(8)), align=1)


@primitive(GIVES_NOTHING)
def copy_chunk(code: Code) -> None:
    """copy_chunk(out, to, text, at): copy CHUNK bytes."""
    chunk = code.builder.load(code.pointer(2, code.integer(3), _CHUNK, WORD(CHUNK)), align=1)
    code.builder.store(chunk, code.pointer(0, code.integer(1), _CHUNK, WORD(CHUNK)), align=1)


@primitive(GIVES_NOTHING)
def assume_columns(code: Code) -> None:
    """assume_columns(table, columns): promise a constant width, so that finding a row needs no multiplication."""
    code.assume(code.builder.icmp_signed("==", code.builder.extract_value(code.array(0).shape, 1), code.integer(1)))


@primitive(GIVES_NOTHING)
def prefetch(code: Code) -> None:
    """prefetch(array, at): start to bring an element of the flattened array into the cache."""
    address = code.pointer(0, code.integer(1), ir.IntType(8), WORD(0))
    code.call("llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))
