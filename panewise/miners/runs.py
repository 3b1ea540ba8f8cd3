"""Operations on short runs of 32-bit items, a masked vector at a time.

A transaction is a few items long, and a plain loop over it spends most of its time on the mispredicted exit.
"""

from typing import Any

from llvmlite import ir

from panewise.intrinsics import GIVES_INTEGER, GIVES_NOTHING, INT, WORD, Code, primitive

LANES = 16
"""Items in a vector."""

_ITEMS = ir.VectorType(INT, LANES)


def _repeat(code: Code, value: Any) -> Any:
    first = code.builder.insert_element(_ITEMS(None), code.builder.trunc(value, INT), INT(0))
    return code.builder.shuffle_vector(first, first, _ITEMS(None))


def _access(code: Code, array: int, at: Any, rest: Any) -> tuple[Any, Any, Any]:
    """Return the address, alignment and mask of the next vector of a run that has `rest` items left."""
    builder = code.builder
    elements = builder.select(builder.icmp_signed("<", rest, WORD(LANES)), rest, WORD(LANES))
    mask = builder.icmp_signed("<", _ITEMS(list(range(LANES))), _repeat(code, rest))
    return code.pointer(array, at, _ITEMS, elements), INT(4), mask


def _load(code: Code, array: int, at: Any, rest: Any) -> Any:
    """Lanes past the end of the run hold the largest value."""
    return code.call("llvm.masked.load.v16i32.p0", _ITEMS, *_access(code, array, at, rest), _ITEMS(2**31 - 1))


def _store(code: Code, items: Any, array: int, at: Any, rest: Any) -> None:
    code.call("llvm.masked.store.v16i32.p0", ir.VoidType(), items, *_access(code, array, at, rest))


@primitive(GIVES_NOTHING)
def copy_run(code: Code) -> None:
    """copy_run(out, to, items, at, size)."""
    builder, size = code.builder, code.integer(4)
    with code.steps(WORD(0), size, LANES) as (done, _):
        rest = builder.sub(size, done)
        items = _load(code, 2, builder.add(code.integer(3), done), rest)
        _store(code, items, 0, builder.add(code.integer(1), done), rest)


@primitive(GIVES_INTEGER)
def first_difference(code: Code) -> Any:
    """first_difference(a, i, b, j, size): where two runs first differ, or LANES if not within one vector."""
    builder = code.builder
    a, b = (_load(code, array, code.integer(array + 1), code.integer(4)) for array in (0, 2))
    differing = builder.bitcast(builder.icmp_signed("!=", a, b), ir.IntType(LANES))
    return builder.zext(builder.cttz(differing, ir.IntType(1)(0)), WORD)


@primitive(GIVES_NOTHING)
def rank_run(code: Code) -> None:
    """rank_run(out, keys, begin, end): store where each of a run of distinct keys goes if the run is sorted.

    Every key is compared with every other: quadratic, but with no branch on the keys.
    """
    builder, begin, end = code.builder, code.integer(2), code.integer(3)
    size = builder.sub(end, begin)

    def count_below(below: Any, own: Any, keys: Any, lanes: int) -> Any:
        for turn in range(lanes):
            turned = builder.shuffle_vector(keys, keys, _ITEMS([(lane + turn) % lanes for lane in range(LANES)]))
            below = builder.add(below, builder.zext(builder.icmp_signed("<", turned, own), _ITEMS))
        return below

    with builder.if_else(builder.icmp_signed("<=", size, WORD(LANES // 2))) as (short, long):
        with short:
            keys = _load(code, 1, begin, size)
            _store(code, count_below(_repeat(code, begin), keys, keys, LANES // 2), 0, begin, size)
        with long, code.steps(begin, end, LANES) as (at, _):
            own, total = _load(code, 1, at, builder.sub(end, at)), code.variable(_repeat(code, begin))
            with code.steps(begin, end, LANES) as (other, _):
                keys = _load(code, 1, other, builder.sub(end, other))
                builder.store(count_below(builder.load(total), own, keys, LANES), total)
            _store(code, builder.load(total), 0, at, builder.sub(end, at))


@primitive(GIVES_NOTHING)
def pair_run(code: Code) -> None:
    """pair_run(out, to, slots, at, size, slot): store the triangle's cell for `slot` with each of a run of others."""
    builder, size, own = code.builder, code.integer(4), _repeat(code, code.integer(5))
    with code.steps(WORD(0), size, LANES) as (done, _):
        rest = builder.sub(size, done)
        others = _load(code, 2, builder.add(code.integer(3), done), rest)
        high, low = (code.call(f"llvm.{name}.v16i32", _ITEMS, own, others) for name in ("smax", "smin"))
        cells = builder.add(builder.lshr(builder.mul(high, builder.sub(high, _ITEMS(1))), _ITEMS(1)), low)
        _store(code, cells, 0, builder.add(code.integer(1), done), rest)
