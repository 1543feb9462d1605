from types import SimpleNamespace

import pytest

from bgsub import machine, threads

HOST_BYTES, HOST_CORES = 64_000, 16


def v2(folder, limit="max", used=0, cached=0, quota="max"):
    return {
        f"{folder}/memory.max": limit,
        f"{folder}/memory.current": used,
        f"{folder}/memory.stat": f"shmem 7\nactive_file {cached}\ninactive_file {cached}",
        f"{folder}/cpu.max": f"{quota} 100000",
    }


def v1(folder, limit=2**63 - 4096, used=0, cached=0, quota=-1):
    stat = f"inactive_file 1\ntotal_active_file {cached}\ntotal_inactive_file {cached}"
    return {
        f"memory/{folder}/memory.limit_in_bytes": limit,
        f"memory/{folder}/memory.usage_in_bytes": used,
        f"memory/{folder}/memory.stat": stat,
        f"cpu/{folder}/cpu.cfs_quota_us": quota,
        f"cpu/{folder}/cpu.cfs_period_us": 100000,
    }


# The text of /proc/self/cgroup, the files in /sys/fs/cgroup, and the right bytes and cores.
MACHINES = {
    "not Linux": (None, {}, HOST_BYTES, HOST_CORES),
    "no limits, v2": ("0::/user", v2("user"), HOST_BYTES, HOST_CORES),
    "no limits, v1": ("4:memory:/\n1:cpu:/\n0::/", v1("."), HOST_BYTES, HOST_CORES),
    "limits above the host's": ("0::/", v2(".", 10**6, quota=10**7), HOST_BYTES, HOST_CORES),
    "over the limit": ("0::/", v2(".", 100, 120, quota=1000), 0, 1),
    "Docker, v2": ("0::/", v2(".", 2000, 1900, 600, 150000), 1300, 2),
    "Docker, v1, whose group is mounted as the root": (
        "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n2:cpuset:/other",
        v1(".", 2000, 1900, 600, 300000) | v1("other", 1, quota=1),
        1300,
        3,
    ),
    "Slurm, v1, with the limit on the job": (
        "4:memory:/job/step/task\n3:cpuacct,cpu:/job/step/task",
        v1("job", 4000, 1000, quota=400000) | v1("job/step") | v1("job/step/task"),
        3000,
        4,
    ),
    "Kubernetes, v2, in a pod that is nearly full": (
        "0::/pod/cri:a",
        v2("pod", 4000, 3500, quota=800000) | v2("pod/cri:a", 2000, 100, quota=200000),
        500,
        2,
    ),
}


@pytest.mark.parametrize("name", MACHINES)
def test_the_tightest_limit_holds(name, tmp_path, monkeypatch):
    groups, files, memory, cores = MACHINES[name]
    files = {f"sys/fs/cgroup/{path}": text for path, text in files.items()}
    for path, text in (files | {"proc/self/cgroup": groups} if groups else {}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(machine, "cores", machine.cores.__wrapped__)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=HOST_BYTES))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(HOST_CORES), raising=False)
    monkeypatch.delenv("BGSUB_THREADS", raising=False)
    assert (machine.available_memory(), threads.budget()) == (memory, cores)
