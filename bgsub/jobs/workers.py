"""Where the jobs of a batch run: in processes on this machine, or on a Dask cluster."""

import _thread
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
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


class LocalWorkers(Executor):
    """Processes that share the thread budget. A crash fails one job, and a new process takes over.

    A single ProcessPoolExecutor would fail every job in it. Shutting down stops the running jobs.
    """

    def __init__(self, count: int) -> None:
        self._threads_each = max(1, threads.budget() // count)
        self._lifeline, self._hold = multiprocessing.Pipe(duplex=False)
        self._dispatchers = ThreadPoolExecutor(count, thread_name_prefix="bgsub-batch")
        self._idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        def dispatch() -> T:
            worker = self._take_worker()
            if sys.platform != "win32":  # A starting worker inherits this, and so ignores Ctrl-C.
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            future = worker.submit(_stoppable, partial(fn, *args, **kwargs))
            if isinstance(future.exception(), BrokenExecutor):
                worker.shutdown()
                raise BgsubError("its worker process crashed or was killed, perhaps for memory")
            self._idle.put(worker)
            return future.result()

        return self._dispatchers.submit(dispatch)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._dispatchers.shutdown(wait=False, cancel_futures=True)
        self._dismiss_idle()
        self._hold.close()
        self._dispatchers.shutdown()
        self._dismiss_idle()
        self._lifeline.close()

    def _dismiss_idle(self) -> None:
        with suppress(Empty):
            while True:
                self._idle.get_nowait().shutdown()

    def _take_worker(self) -> ProcessPoolExecutor:
        with suppress(Empty):
            return self._idle.get_nowait()
        spawn = multiprocessing.get_context("spawn")  # A fork would copy locks that threads hold.
        return ProcessPoolExecutor(1, spawn, _start_worker, (self._threads_each, self._lifeline))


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
