"""Names for the array types that kernels take. Every array is C-contiguous."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Shorts = NDArray[np.int16]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Words = NDArray[np.uint64]
Floats = NDArray[np.float64]

Scalar = TypeVar("Scalar", bound=np.generic)


def grown(array: NDArray[Scalar], length: int, fill: int = 0) -> NDArray[Scalar]:
    """Return `array` if it has `length` rows, or else a copy with room to spare, padded with `fill`."""
    if len(array) >= length:
        return array
    larger = np.zeros((length + length // 2, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger


def roomy(scratch: NDArray[Scalar], length: int) -> NDArray[Scalar]:
    """Return `scratch` if it has `length` rows, or else a larger one. Pages that are never written cost nothing."""
    return scratch if len(scratch) >= length else np.empty((2 * length, *scratch.shape[1:]), scratch.dtype)


def starts_of(lengths: Ints | Longs) -> Longs:
    """Return where each of some back-to-back runs starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts
