"""The memory and the cores that this process may use, within the limits of its container.

Docker, Kubernetes and Slurm set limits on Linux control groups (cgroups), in version 1 or 2.
A limit may be on the process's own group or on any group above it. psutil sees none of them.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

ROOT = Path("/")
MEMORY_FILES = [  # The limit, the usage, and the prefix of the matching keys in memory.stat.
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]
CPU_FILES = [["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]]


def available_memory() -> int:
    """How many more bytes this process can fill before it swaps or is killed."""
    import psutil

    room = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        for limit, usage, prefix in MEMORY_FILES:
            with suppress(OSError, ValueError):  # No such file, or the limit is "max".
                allowed, used, *words = _read(group, limit, usage, "memory.stat")
                stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
                # Cached files count as used, but the kernel drops them to make room.
                cached = sum(stat.get(prefix + key, 0) for key in ("active_file", "inactive_file"))
                room.append(int(allowed) - int(used) + cached)
    return max(0, min(room))


@cache
def cores() -> int:
    """How many cores this process may run on and has the CPU quota for, rounded up."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for group in _groups("cpu"):
        for names in CPU_FILES:
            with suppress(OSError, ValueError):  # No such file, or the quota is "max".
                quota, period = map(int, _read(group, *names))
                counts.append(math.ceil(quota / period) if quota > 0 else None)
    return min(filter(None, counts), default=1)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it. Not all of them need exist."""
    with suppress(OSError):  # Not Linux.
        for line in (ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # Version 2 lists none.
                mount = ROOT / "sys/fs/cgroup" / (controller if controllers else "")
                group = Path(name.lstrip("/"))
                yield from (mount / folder for folder in (group, *group.parents))


def _read(group: Path, *names: str) -> list[str]:
    return [word for name in names for word in (group / name).read_text().split()]
