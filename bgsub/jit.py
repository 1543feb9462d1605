"""The one way in which loops are compiled."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on first use, to serial code that releases the GIL.

    Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning. A loop
    over rows that runs backwards, or that reads one row and writes another, does not vectorise.
    A kernel calls only kernels of its own file, since numba's cache watches no other. One that
    uses NumPy's reductions, such as `min`, imports SciPy as it loads, which takes 0.1 s.
    """
    compiled = numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract", "nsz", "arcp"},
        no_cfunc_wrapper=True,
    )
    with suppress(RuntimeError, OSError):  # No cache folder is writable.
        compiled._cache = _Cache(function)
    return cast("Callable[P, R]", compiled)


class _Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Stores code through zlib, whose checksum finds damage that would crash the process."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(result)), 1)

    def rebuild(self, context: Any, payload: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(payload)))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache, except that a failure to read or write it only costs a compilation."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Loading needs numba's runtime alone. Its own method also imports its whole compiler.
        rtsys.initialize(context)
        loaded = self._attempt(self._load_overload, signature, context)
        # Processes that compile for different types at the same time can pick the same file.
        return loaded if loaded and loaded.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, result: Any) -> None:
        self._attempt(super().save_overload, signature, result)

    def _attempt(self, action: Callable[..., Any], *args: Any) -> Any:
        with suppress(Exception):  # Unpickling a damaged file can raise anything.
            return action(*args)
        # The index is damaged, or names a data file that is damaged or was not brought up to date.
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()
        return None
