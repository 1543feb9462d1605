"""Sweep over a wide matrix in blocks of columns, on threads.

The blocks depend on the shape alone, BLAS stays on one thread, and results are added in order,
so the number of threads never changes a digit.
"""

import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from bgsub import threads
from bgsub.lowrank.matrix import Floats

FEWEST_ENTRIES = 2**15  # Below this, a block's calls cost more than its arithmetic.
CACHED_ENTRIES = 2**17  # Above this, a block no longer fits in the core's own cache.
BLAS_COLUMNS = 1024  # BLAS is slow on fewer columns, which matters more than the cache.
BLOCKS_PER_THREAD = 8  # Keeps the threads' scratch space a small share of the matrix.

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


def block_width(shape: tuple[int, ...], at_least: int = 1) -> int:
    """How many columns a block has."""
    rows, columns = shape
    wanted = min(columns // 32, max(BLAS_COLUMNS, CACHED_ENTRIES // rows))
    wanted = max(wanted, FEWEST_ENTRIES // rows, min(at_least, BLAS_COLUMNS))
    return min(columns, -(-wanted // 16) * 16)


def thread_count(columns: int, width: int) -> int:
    """How many blocks are worked on at once."""
    count = -(-columns // width)
    return 1 if count < 3 else min(threads.budget(), max(2, count // BLOCKS_PER_THREAD))


def sweep(
    visit: Callable[[slice], Sequence[Any] | None], shape: tuple[int, ...], at_least: int = 1
) -> list[Floats]:
    """Call `visit` on every block of a matrix of this shape. Gives the sums of what it returns."""
    columns, width = shape[1], block_width(shape, at_least)
    spans = (slice(start, min(start + width, columns)) for start in range(0, columns, width))
    if (workers := thread_count(columns, width)) == 1:
        results = (visit(span) for span in spans)
    else:
        results = threads.ordered_map(visit, spans, workers=workers, ahead=workers)
    with closing(results):  # No thread outlives an error.
        sums: list[Floats] = [np.asarray(part, np.float64) for part in next(results) or ()]
        for parts in results:
            for total, part in zip(sums, parts or (), strict=True):
                total += part
    return sums


@lru_cache(1)
def _libraries(modules_loaded: int) -> ThreadpoolController:
    """Looking for them takes longer than a small solve, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Generator[None, None, None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last caller out restores it."""
    global _holders
    with _lock:
        if _holders == 0:
            _limit.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()
