"""The thread budget, and the two ways in which a stream of work is spread over it."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice, repeat, takewhile
from typing import Any, Generic, TypeVar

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


class Peekable(Generic[T]):
    """A stream that several readers take from in turn. `taken` is the last item that one took."""

    def __init__(self, items: Iterator[T]) -> None:
        self._items, self._ahead = items, deque[T]()
        self.taken: T | None = None

    def peek(self, count: int) -> list[T]:
        """Up to so many of the next items, which stay in the stream."""
        self._ahead.extend(islice(self._items, max(0, count - len(self._ahead))))
        return list(islice(self._ahead, count))

    def take_while(self, wanted: Callable[[T], bool]) -> Iterator[T]:
        """The next items, up to one that is not wanted, which stays."""
        while any(map(wanted, self.peek(1))):
            self.taken = self._ahead.popleft()
            yield self.taken


def map_all(function: Callable[..., U], *columns: Iterable[Any]) -> list[U]:
    """Like `list(map(...))`, on all the threads of the budget."""
    with ThreadPoolExecutor(budget(), thread_name_prefix="bgsub") as pool:
        return list(pool.map(function, *columns))
