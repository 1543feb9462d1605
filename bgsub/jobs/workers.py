"""Where the jobs of a batch run: in processes on this machine, or on a Dask cluster."""

import _thread
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from typing import ParamSpec, TypeVar

from bgsub import threads
from bgsub.engine.observer import Observer
from bgsub.errors import BgsubError
from bgsub.jobs.cores import share_cores
from bgsub.machine import available_memory

P = ParamSpec("P")
T = TypeVar("T")

JOB_BYTES = 3e9  # The memory that a job may need for 4K video.
CONNECT_SECONDS = 10
GRACE = 0.5  # Seconds that a stopped worker has to tidy up. The next run clears the rest.

_stopping = threading.Event()  # Set in a worker when the batch ends or its process dies.


def default_jobs() -> int:
    """One a core, as memory allows: separate inputs use the cores better than one input does."""
    return max(1, min(threads.budget(), int(available_memory() // JOB_BYTES)))


class LocalWorkers(ThreadPoolExecutor):
    """Processes that share the thread budget. A crash fails one job, and a new process takes over.

    A pool of processes, Python's or loky's, would fail every job in it. So each has a pool of its
    own, and a thread that waits for it. Shutting down stops the running jobs.
    """

    def __init__(self, count: int) -> None:
        super().__init__(count, "bgsub-batch")
        lifeline, self._hold = multiprocessing.Pipe(duplex=False)
        spawn = multiprocessing.get_context("spawn")  # A fork would copy locks that threads hold.
        setup = max(1, threads.budget() // count), lifeline
        self._new_worker = partial(ProcessPoolExecutor, 1, spawn, _start_worker, setup)
        self._idle = deque(self._new_worker() for _ in range(count))

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return super().submit(self._dispatch, partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait=False, cancel_futures=True)
        self._hold.close()
        super().shutdown()
        for worker in self._idle:
            worker.shutdown()

    def _dispatch(self, job: Callable[[], T]) -> T:
        if sys.platform != "win32":  # A starting worker inherits this, and so ignores Ctrl-C.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        worker = self._idle.pop()
        try:
            return worker.submit(_stoppable, job).result()
        except BrokenExecutor:
            worker.shutdown()
            worker = self._new_worker()
            raise BgsubError(
                "its worker process crashed or was killed, perhaps for memory"
            ) from None
        finally:
            self._idle.append(worker)


def _start_worker(budget: int, lifeline: Connection) -> None:
    share_cores(budget)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def stop_with_parent() -> None:
        lifeline.poll(None)  # Returns when the parent lets go of the other end, or dies.
        _stopping.set()
        _thread.interrupt_main(signal.SIGTERM)
        time.sleep(GRACE)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()


def _stoppable(job: Callable[[], T]) -> T:
    """Run a job. SIGTERM raises SystemExit in it, so that it removes its unfinished files."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        if _stopping.is_set():
            sys.exit(1)
        return job()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def cluster(address: str, observer: Observer) -> Generator[Executor, None, None]:
    """The workers of the Dask scheduler at an address."""
    try:
        from distributed import Client
    except ImportError:
        raise BgsubError("--scheduler needs Dask; install bgsub with its extra, [dask]") from None
    try:
        client = Client(address, set_as_default=False, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise BgsubError(
            f"{address}: no Dask scheduler answers there ({error}); start one with `dask scheduler`"
        ) from None
    with client:
        if not client.nthreads():
            observer.notice(f"{address} has no workers yet; waiting for `dask worker {address}`")
        yield client.get_executor(pure=False)
