"""Keep the libraries' own thread pools inside the thread budget."""

import gc
import os
import sys


def share_cores(budget: int) -> None:
    """Set this process's budget. The libraries read theirs once, so call it before they load."""
    os.environ.update(
        BGSUB_THREADS=str(budget),
        OPENBLAS_NUM_THREADS=str(budget),
        OPENBLAS_THREAD_TIMEOUT="4",  # Idle threads sleep instead of spinning.
        OPENCV_FOR_THREADS_NUM="1",  # Frames already run side by side.
    )
    # A codec that waits the default 5 ms for the interpreter leaves its core idle meanwhile.
    sys.setswitchinterval(0.001)
    gc.set_threshold(50_000)  # Loading numba makes objects by the hundred thousand, and no garbage.
