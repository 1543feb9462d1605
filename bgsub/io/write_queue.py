"""Slow writing, moved off the thread that hands out the frames."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec

P = ParamSpec("P")

BACKLOG = 5  # Calls that may wait. More evens out slow frames, and holds more of them in memory.


class WriteQueue:
    """Makes calls in order on a thread of its own. Their errors reach the caller."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="bgsub-write")
        self._calls: deque[Future[object]] = deque()

    def submit(self, function: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Queue a call, and wait if the thread has fallen behind."""
        self._calls.append(self._thread.submit(function, *args, **kwargs))
        if len(self._calls) > BACKLOG:
            self._calls.popleft().result()

    def wait(self) -> None:
        """Return when every call has been made."""
        while self._calls:
            self._calls.popleft().result()

    def close(self) -> None:
        """Drop the calls that wait, and end the thread."""
        self._thread.shutdown(cancel_futures=True)
