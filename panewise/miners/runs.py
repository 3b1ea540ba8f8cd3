"""Operations on short runs of 32-bit items, a masked vector at a time.

A transaction is a few items long, and a plain loop over it spends most of its time on the mispredicted exit.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from llvmlite import ir

from panewise.intrinsics import GIVES_INTEGER, GIVES_NOTHING, INT, WORD, Code, primitive

LANES = 16
"""Items in a vector."""

_ITEMS = ir.VectorType(INT, LANES)


@contextmanager
def _vectors(code: Code, size: Any) -> Iterator[tuple[Any, Any]]:
    """Build a loop over a run that is entered even if the run is empty. It gives the items done and left."""
    builder, entry = code.builder, code.builder.block
    body, after = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    done = builder.phi(WORD)
    done.add_incoming(WORD(0), entry)
    yield done, builder.sub(size, done)
    following = builder.add(done, WORD(LANES))
    done.add_incoming(following, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, size), body, after).set_weights([1, 8])
    builder.position_at_end(after)


def _within(code: Code, rest: Any, kind: Any) -> Any:
    return code.builder.icmp_signed("<", kind(list(range(kind.count))), code.repeat(rest, kind))


def _access(code: Code, array: int, at: Any, rest: Any, kind: Any) -> tuple[Any, Any, Any]:
    """Return the address, alignment and mask of the next vector of a run that has `rest` items left."""
    elements = code.builder.select(code.builder.icmp_signed("<", rest, WORD(kind.count)), rest, WORD(kind.count))
    return code.pointer(array, at, kind, elements), INT(4), _within(code, rest, kind)


def _load(code: Code, array: int, at: Any, rest: Any, kind: Any = _ITEMS, padding: int = 0) -> Any:
    access = _access(code, array, at, rest, kind)
    return code.call(f"llvm.masked.load.v{kind.count}i32.p0", kind, *access, kind(padding))


def _store(code: Code, items: Any, array: int, at: Any, rest: Any) -> None:
    access = _access(code, array, at, rest, items.type)
    code.call(f"llvm.masked.store.v{items.type.count}i32.p0", ir.VoidType(), items, *access)


@primitive(GIVES_NOTHING)
def copy_run(code: Code) -> None:
    """copy_run(out, to, items, at, size)."""
    with _vectors(code, code.integer(4)) as (done, rest):
        items = _load(code, 2, code.builder.add(code.integer(3), done), rest)
        _store(code, items, 0, code.builder.add(code.integer(1), done), rest)


@primitive(GIVES_NOTHING)
def fill_run(code: Code) -> None:
    """fill_run(out, to, value, size)."""
    with _vectors(code, code.integer(3)) as (done, rest):
        _store(code, code.repeat(code.integer(2), _ITEMS), 0, code.builder.add(code.integer(1), done), rest)


@primitive(GIVES_INTEGER)
def shared_run(code: Code) -> Any:
    """shared_run(a, i, b, j, size): how many items two runs start with alike, up to LANES."""
    builder, size, bits = code.builder, code.integer(4), ir.IntType(LANES)
    a, b = (_load(code, array, code.integer(array + 1), size) for array in (0, 2))
    alike = builder.bitcast(builder.and_(builder.icmp_signed("==", a, b), _within(code, size, _ITEMS)), bits)
    return builder.zext(builder.cttz(builder.not_(alike), ir.IntType(1)(0)), WORD)


@primitive(GIVES_NOTHING)
def rank_run(code: Code) -> None:
    """rank_run(out, keys, begin, end, first): store where each of some distinct keys goes if sorted to `first`.

    Every key is compared with every other, with no branch on the keys. Up to the limit of 10,000 items in a
    transaction, that is no slower than a sort.
    """
    builder, begin, end = code.builder, code.integer(2), code.integer(3)
    size = builder.sub(end, begin)

    def count_below(below: Any, own: Any, others: Any) -> Any:
        return builder.add(below, builder.zext(builder.icmp_signed("<", others, own), own.type))

    def by_rotation(lanes: int) -> None:
        kind = ir.VectorType(INT, lanes)
        keys, below = _load(code, 1, begin, size, kind, 2**31 - 1), code.repeat(code.integer(4), kind)
        for turn in range(1, lanes):
            turned = builder.shuffle_vector(keys, keys, kind([(lane + turn) % lanes for lane in range(lanes)]))
            below = count_below(below, keys, turned)
        _store(code, below, 0, begin, size)

    def one_by_one(vectors: int) -> None:
        with code.steps(begin, end, vectors * LANES) as (first, _):
            places = [builder.add(first, WORD(vector * LANES)) for vector in range(vectors)]
            owns = [_load(code, 1, at, builder.sub(end, at)) for at in places]
            totals = [code.variable(code.repeat(code.integer(4), _ITEMS)) for _ in places]
            with code.steps(begin, end, 1) as (other, _):
                key = code.repeat(builder.load(code.pointer(1, other, INT, WORD(1))), _ITEMS)
                for own, total in zip(owns, totals, strict=True):
                    builder.store(count_below(builder.load(total), own, key), total)
            for at, total in zip(places, totals, strict=True):
                _store(code, builder.load(total), 0, at, builder.sub(end, at))

    with ExitStack() as otherwise:
        for most, rank in (8, by_rotation), (16, by_rotation), (32, lambda _: one_by_one(2)):
            short, long = otherwise.enter_context(builder.if_else(builder.icmp_signed("<=", size, WORD(most))))
            with short:
                rank(most)
            otherwise.enter_context(long)
        one_by_one(3)


@primitive(GIVES_NOTHING)
def pair_run(code: Code) -> None:
    """pair_run(out, to, slots, at, size, slot): store the triangle's cell for `slot` with each of a run of others."""
    builder, own = code.builder, code.repeat(code.integer(5), _ITEMS)
    with _vectors(code, code.integer(4)) as (done, rest):
        others = _load(code, 2, builder.add(code.integer(3), done), rest)
        high, low = (code.call(f"llvm.{name}.v16i32", _ITEMS, own, others) for name in ("smax", "smin"))
        cells = builder.add(builder.lshr(builder.mul(high, builder.sub(high, _ITEMS(1))), _ITEMS(1)), low)
        _store(code, cells, 0, builder.add(code.integer(1), done), rest)
