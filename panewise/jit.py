"""The decorators that own every numba option, and the cache of compiled kernels.

numba notices an edit to a kernel's own file only, so a caller would keep the old code of a callee in another
file. Each module's cache folder is therefore named by a hash of its source and of all that it imports from here.

In every kernel, a computed array index must not be negative: see `indexing`.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

from panewise.indexing import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

_numba: Any = numba
_OPTIONS = {"pipeline_class": Compiler, "_nrt": False, "no_cfunc_wrapper": True}
_IMPORT = re.compile(rb"^from ((?:panewise|benchmarks)[\w.]*) import", re.MULTILINE)


def leaf(function: Function) -> Function:
    """Compile a kernel on first use. It runs without the GIL, and may neither allocate nor return an array.

    It keeps no reference counts, so slicing an array or passing one on costs nothing.
    """
    return _cached(function, _numba.njit(nogil=True, **_OPTIONS)(function))


def inner(function: Function) -> Function:
    """Compile a `leaf` that only kernels call. It is inlined there, and needs no Python entry point."""
    return cast(Function, _numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


class _Cache(FunctionCache):
    """Loads a kernel without first importing numba's compiler, which would be a fifth of a short command's time."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        cast(Any, rtsys).initialize(target_context)
        return cast(Any, self)._load_overload(sig, target_context)


def _cached(function: Function, dispatcher: Any) -> Function:
    config = _numba.config
    chosen = config.CACHE_DIR
    home = chosen or Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "panewise")
    config.CACHE_DIR = str(Path(home, f"{_digest(function.__module__)}-{config.BOUNDSCHECK or 0}"))
    # Where the folder cannot be written, kernels compile in every process. Left to itself, numba would fall back
    # to a folder that is not named by the hash.
    with suppress(OSError):
        os.makedirs(config.CACHE_DIR, exist_ok=True)
        if os.access(config.CACHE_DIR, os.W_OK):
            dispatcher._cache = cast(Any, _Cache)(function)
    config.CACHE_DIR = chosen
    return cast(Function, dispatcher)


@cache
def _digest(module: str) -> str:
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    imported = "".join(_digest(name.decode()) for name in _IMPORT.findall(source))
    return hashlib.sha256(source + imported.encode()).hexdigest()[:16]
