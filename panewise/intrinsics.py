"""What it takes to write an operation in LLVM's own terms, for kernels to call.

With bounds checking on, every access that such an operation makes is checked too.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

WORD, INT, SHORT = map(ir.IntType, (64, 32, 16))
GIVES_INTEGER, GIVES_WORD, GIVES_NOTHING = types.int64, types.uint64, types.none

_cg: Any = cgutils
_intrinsic: Any = intrinsic


class Code:
    """The builder of one call. Arguments are named by their position."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self._context, self._types, self._arguments = context, signature.args[0], arguments[0]

    def integer(self, argument: int) -> Any:
        value = self.builder.extract_value(self._arguments, argument)
        return self._context.cast(self.builder, value, self._types[argument], types.int64)

    def array(self, argument: int) -> Any:
        value = self.builder.extract_value(self._arguments, argument)
        return self._context.make_array(self._types[argument])(self._context, self.builder, value)

    def pointer(self, argument: int, offset: Any, kind: Any, elements: Any) -> Any:
        """Return the address of some elements of an array, as a pointer to `kind`."""
        array, builder = self.array(argument), self.builder
        if self._context.enable_boundscheck:
            with builder.if_then(builder.icmp_signed(">", elements, WORD(0))):
                for index in offset, builder.add(offset, builder.sub(elements, WORD(1))):
                    _cg.do_boundscheck(self._context, builder, index, array.nitems)
        return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(_cg.get_or_insert_function(self.builder.module, kind, name), arguments)

    def assume(self, condition: Any) -> None:
        if self._context.enable_boundscheck:
            _cg.do_boundscheck(self._context, self.builder, WORD(0), self.builder.zext(condition, WORD))
        self.builder.assume(condition)

    def repeat(self, value: Any, kind: Any) -> Any:
        """Return a vector with an integer in every lane."""
        first = self.builder.insert_element(kind(None), self.builder.trunc(value, kind.element), INT(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(INT, kind.count)(None))

    def variable(self, value: Any) -> Any:
        return _cg.alloca_once_value(self.builder, value)

    def steps(self, start: Any, stop: Any, step: int) -> Any:
        """Return a loop to enter with `with`, which gives the position and the number of steps so far."""
        return _cg.for_range_slice(self.builder, start, stop, WORD(step))


def primitive(result: Any) -> Callable[[Callable[[Code], Any]], Callable[..., Any]]:
    """Turn a function that builds code into an operation with that result type."""

    def define(build: Callable[[Code], Any]) -> Any:
        def typed(_: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple(arguments)), lambda *call: build(Code(*call))  # type: ignore[no-untyped-call]

        return _intrinsic(typed)

    return define
