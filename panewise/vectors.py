"""Bit counting and block moves on explicit 512-bit vectors, for kernels to call.

The rows that these work on are often one or two vectors long, which LLVM's loop vectoriser would leave to its scalar
tail. LLVM narrows the vectors to what the CPU has. With bounds checking on, every access here is checked too.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from panewise.arrays import Bytes, Ints, Words

BLOCK = 8
"""Words in a vector. The length of a bit row is a multiple of this."""
LANES = 16
"""32-bit keys in a vector."""
CHUNK = 16
"""Bytes that `copy_chunk` moves."""
ONE = np.uint64(1)

_cg: Any = cgutils
_WORD = ir.IntType(64)
_WORDS = ir.VectorType(_WORD, BLOCK)
_KEYS = ir.VectorType(ir.IntType(32), LANES)
_CHUNK = ir.VectorType(ir.IntType(8), CHUNK)


def row_words(bits: int) -> int:
    """Return the length of a bit row that holds `bits`."""
    return max(1, -(-bits // (64 * BLOCK))) * BLOCK


def bit_rows(rows: int, words: int, allocate: Callable[[int, type[np.uint64]], Words] = np.zeros) -> Words:
    """Return a matrix of bit rows that start on cache lines."""
    flat = allocate(rows * words + BLOCK, np.uint64)
    skip = -flat.__array_interface__["data"][0] // 8 % BLOCK
    return flat[skip : skip + rows * words].reshape(rows, words)


class _Code:
    """The IR builder and arguments of one call."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder, self.types, self.arguments = context, builder, signature.args, arguments

    def integer(self, argument: int) -> Any:
        return self.context.cast(self.builder, self.arguments[argument], self.types[argument], types.int64)

    def array(self, argument: int) -> Any:
        return self.context.make_array(self.types[argument])(self.context, self.builder, self.arguments[argument])

    def pointer(self, argument: int, offset: Any, kind: Any, elements: int) -> Any:
        array = self.array(argument)
        if self.context.enable_boundscheck:
            for index in offset, self.builder.add(offset, _WORD(elements - 1)):
                _cg.do_boundscheck(self.context, self.builder, index, array.nitems)
        return self.builder.bitcast(self.builder.gep(array.data, [offset]), kind.as_pointer())

    def load(self, argument: int, offset: Any, kind: Any, elements: int) -> Any:
        return self.builder.load(self.pointer(argument, offset, kind, elements), align=1)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(_cg.get_or_insert_function(self.builder.module, kind, name), arguments)

    def steps(self, stop: Any, step: int) -> Any:
        return _cg.for_range_slice(self.builder, _WORD(0), stop, _WORD(step))

    def both(self, first: int, second: int, offset: Any) -> Any:
        return self.builder.and_(self.load(first, offset, _WORDS, BLOCK), self.load(second, offset, _WORDS, BLOCK))


def _primitive(result: Any, emit: Callable[[_Code], Any]) -> Any:
    def typed(*arguments: Any) -> Any:
        return result(*arguments), lambda *call: emit(_Code(*call))

    return typed


def _popcount(code: _Code) -> Any:
    return code.builder.ctpop(code.integer(0))


def _lowest_bit(code: _Code) -> Any:
    return code.builder.cttz(code.integer(0), ir.IntType(1)(0))


def _count_both(code: _Code) -> Any:
    builder = code.builder
    total = _cg.alloca_once_value(builder, _WORDS(None))
    with code.steps(code.array(0).nitems, BLOCK) as (offset, _):
        bits = code.call("llvm.ctpop.v8i64", _WORDS, code.both(0, 1, offset))
        builder.store(builder.add(builder.load(total), bits), total)
    return code.call("llvm.vector.reduce.add.v8i64", _WORD, builder.load(total))


def _intersect(code: _Code) -> None:
    with code.steps(code.array(0).nitems, BLOCK) as (offset, _):
        code.builder.store(code.both(1, 2, offset), code.pointer(0, offset, _WORDS, BLOCK), align=1)


def _count_less(code: _Code) -> Any:
    builder = code.builder
    key = builder.insert_element(_KEYS(None), builder.trunc(code.integer(2), _KEYS.element), _WORD(0))
    key = builder.shuffle_vector(key, key, _KEYS(None))
    total = _cg.alloca_once_value(builder, _WORD(0))
    with code.steps(code.integer(1), LANES) as (offset, _):
        less = builder.bitcast(builder.icmp_signed("<", code.load(0, offset, _KEYS, LANES), key), ir.IntType(LANES))
        builder.store(builder.add(builder.load(total), builder.ctpop(builder.zext(less, _WORD))), total)
    return builder.load(total)


def _load_word(code: _Code) -> Any:
    return code.load(0, code.integer(1), _WORD, 8)


def _copy_chunk(code: _Code) -> None:
    chunk = code.load(2, code.integer(3), _CHUNK, CHUNK)
    code.builder.store(chunk, code.pointer(0, code.integer(1), _CHUNK, CHUNK), align=1)


_intrinsic: Any = intrinsic

popcount: Callable[[np.uint64], int] = _intrinsic(lambda _, word: _primitive(types.int64, _popcount)(word))
"""popcount(word): the number of set bits."""

lowest_bit: Callable[[np.uint64], int] = _intrinsic(lambda _, word: _primitive(types.int64, _lowest_bit)(word))
"""lowest_bit(word): the position of the lowest set bit."""

count_both: Callable[[Words, Words], int] = _intrinsic(lambda _, a, b: _primitive(types.int64, _count_both)(a, b))
"""count_both(a, b): the number of bits that are set in both rows."""

intersect: Callable[[Words, Words, Words], None] = _intrinsic(
    lambda _, out, a, b: _primitive(types.none, _intersect)(out, a, b)
)
"""intersect(out, a, b): store the bits that are set in both rows."""

count_less: Callable[[Ints, int, int], int] = _intrinsic(
    lambda _, keys, size, key: _primitive(types.int64, _count_less)(keys, size, key)
)
"""count_less(keys, size, key): how many of the first `size` keys, rounded up to whole vectors, are below `key`."""

load_word: Callable[[Bytes, int], np.uint64] = _intrinsic(
    lambda _, text, at: _primitive(types.uint64, _load_word)(text, at)
)
"""load_word(text, at): eight bytes as one word."""

copy_chunk: Callable[[Bytes, int, Bytes, int], None] = _intrinsic(
    lambda _, out, to, text, at: _primitive(types.none, _copy_chunk)(out, to, text, at)
)
"""copy_chunk(out, to, text, at): copy CHUNK bytes."""
