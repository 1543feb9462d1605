import errno
import runpy

import numba
import pytest
from numba.core.caching import IndexDataCacheFile


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Load a kernel anew, as a new process would. Gives its result, and whether it was cached."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def run(added=1, x=1):
        path = tmp_path / "module.py"
        source = f"from bgsub.jit import kernel\n@kernel\ndef add(x): return x + {added}\n"
        if not path.exists() or path.read_text() != source:
            path.write_text(source)
        add = runpy.run_path(str(path), run_name=__name__)["add"]
        return add(x), bool(add.stats.cache_hits)

    return run


def no_space(*args, **kwargs):
    raise OSError(errno.ENOSPC, "No space left on device")


DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "zeros inside": lambda data: data[:300] + bytes(200) + data[500:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_costs_one_compilation(suffix, damage, run, tmp_path):
    run()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [run(), run()] == [(2, False), (2, True)]


def test_code_that_another_process_stored_for_other_types_is_not_used(run, tmp_path):
    run(), run(x=0.5)
    for_int, for_float = sorted(tmp_path.glob("cache/**/*.nbc"))
    for_float.write_bytes(for_int.read_bytes())
    assert [run(x=0.5), run(x=0.5)] == [(1.5, False), (1.5, True)]


def test_a_full_disk_leaves_no_outdated_code_in_use(run, monkeypatch):
    run(added=1)
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", no_space)
        assert run(added=10) == (11, False)
    assert [run(added=10), run(added=10)] == [(11, False), (11, True)]


def test_no_folder_is_writable(run, monkeypatch):
    monkeypatch.setattr("os.makedirs", no_space)
    assert [run(), run()] == [(2, False), (2, False)]
