"""The one way in which loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on first use, to serial code that releases the GIL.

    Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
    A kernel calls only kernels of its own file, since numba's cache watches no other.
    """
    compile_ = partial(
        numba.njit,
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract", "nsz", "arcp"},
        no_cfunc_wrapper=True,
    )
    try:
        return cast("Callable[P, R]", compile_(cache=True)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast("Callable[P, R]", compile_()(function))
