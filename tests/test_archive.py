"""Saved arrays come back as they were, or with a clear error."""

import zipfile
from contextlib import suppress

import numpy as np
import pytest

from bgsub.errors import InputError
from bgsub.io.archive import load_arrays, save_arrays

VALUES = np.arange(3000, dtype=np.int16)


def test_a_changed_byte_or_a_cut_never_gives_other_values(tmp_path):
    save_arrays(path := tmp_path / "a.npz", 1, {"values": VALUES})
    whole = path.read_bytes()
    for at in [*range(450), *range(len(whole) - 150, len(whole))]:
        for data in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            path.write_bytes(data)
            with suppress(InputError):
                assert np.array_equal(load_arrays(path, 1).get("values", VALUES), VALUES)


@pytest.mark.parametrize("version", [np.inf, [1, 2], "one", None])
def test_a_version_that_is_no_number_is_damage(tmp_path, version):
    np.savez(tmp_path / "a.npz", format=version)
    with pytest.raises(InputError, match="damaged"):
        load_arrays(tmp_path / "a.npz", 1)


def test_a_member_that_is_no_array_is_damage(tmp_path):
    save_arrays(path := tmp_path / "a.npz", 1, {})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("values.npy", "text")
    with pytest.raises(InputError, match="damaged"):
        load_arrays(path, 1)


def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(tmp_path):
    save_arrays(path := tmp_path / "a.npz", 1, {"values": VALUES})
    with pytest.raises(ValueError, match="inhomogeneous"):
        save_arrays(path, 1, {"values": [[1], [1, 2]]})
    assert list(tmp_path.iterdir()) == [path]
    assert np.array_equal(load_arrays(path, 1)["values"], VALUES)
