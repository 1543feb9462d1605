"""The thread budget, and the two ways in which a stream of work is spread over it."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat, takewhile
from typing import Any, TypeVar

from bgsub import machine

T = TypeVar("T")
U = TypeVar("U")


def budget() -> int:
    """How many cores this process may keep busy: $BGSUB_THREADS, or all that it may use."""
    if (chosen := os.environ.get("BGSUB_THREADS", "")).isdecimal():
        return max(1, int(chosen))
    return machine.cores()


def ordered_map(
    function: Callable[[T], U], items: Iterable[T], *, workers: int, ahead: int
) -> Generator[U, None, None]:
    """Like `map`, on threads, at most `ahead` items ahead of the consumer.

    Errors reach the consumer, and closing the generator ends the threads.
    """
    pool = ThreadPoolExecutor(workers, thread_name_prefix="bgsub")
    pending: deque[Future[U]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def prefetch(items: Generator[T, None, None], *, ahead: int) -> Generator[T, None, None]:
    """Run a generator of anything but None on its own thread, and close it afterwards."""
    fetched = ordered_map(lambda _: next(items, None), repeat(None), workers=1, ahead=ahead)
    try:
        yield from takewhile(lambda item: item is not None, fetched)
    finally:
        fetched.close()
        items.close()


def map_all(function: Callable[..., U], *columns: Iterable[Any]) -> list[U]:
    """Like `list(map(...))`, on all the threads of the budget."""
    with ThreadPoolExecutor(budget(), thread_name_prefix="bgsub") as pool:
        return list(pool.map(function, *columns))
