import random
import subprocess
import sys

import numpy as np
import pytest

from bgsub.errors import InputError
from bgsub.io.sources import Position


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("90s", 90), ("12.5s", 12.5), ("12.5", 12.5), (" .5 S ", 0.5), ("01:30", 90),
     ("90:00", 5400), ("01:02:03.5", 3723.5), (2.0, 2), (np.float32(0.5), 0.5)],
)  # fmt: skip
def test_times(typed, seconds):
    assert Position.parse(typed) == Position(seconds, in_seconds=True)


@pytest.mark.parametrize("typed", ["90", "090", 90, np.int64(90), Position(90)])
def test_a_whole_number_is_a_frame(typed):
    assert Position.parse(typed) == Position(90)


@pytest.mark.parametrize(
    "typed",
    ["", "s", "-1", "1:60", "1:60:00", "1:2:3:4", "1.5:00", "1,5", "1e3", "nan", "9" * 5000,
     "9" * 400 + "s", -1, -0.5, float("nan"), float("inf"), 10**400, True, None],
    ids=lambda typed: str(typed)[:10],
)  # fmt: skip
def test_nonsense_is_refused_with_examples(typed):
    with pytest.raises(InputError, match="01:30"):
        Position.parse(typed)


def test_every_spelling_of_a_time_agrees():
    rng = random.Random(0)
    for _ in range(1000):
        h, m, s = rng.randrange(30), rng.randrange(60), rng.randrange(60000) / 1000
        total = h * 3600 + m * 60 + s
        for typed in (f"{h}:{m:02}:{s:06.3f}", f"{h * 60 + m}:{s:.3f}", f"{total:.3f}s"):
            position = Position.parse(typed)
            assert position.in_seconds
            assert position.value == pytest.approx(total, abs=1e-9)


def test_any_text_is_refused_or_survives_a_round_trip():
    rng, parsed = random.Random(1), 0
    for _ in range(5000):
        try:
            position = Position.parse(
                "".join(rng.choices("0123456789::..s -e²", k=rng.randrange(9)))
            )
        except InputError:
            continue
        parsed += 1
        again = Position.parse(str(position))
        assert again.in_seconds == position.in_seconds
        assert again.value == pytest.approx(position.value, abs=1e-9)
    assert parsed > 500


def test_a_frames_own_time_names_that_frame():
    rng = random.Random(2)
    for _ in range(1000):
        fps, index = rng.choice([25, 30000 / 1001, 0.2, 20000]), rng.randrange(1, 10**6)
        position = Position.parse(str(Position.parse(index / fps)))
        assert position.frame_at(fps) == index
        assert position.reached(index, index / fps)
        assert not position.reached(index - 1, (index - 1) / fps)


def test_libraries_load_only_when_needed():
    script = """
import sys
from bgsub.io.sources import Position, is_image, is_video, natural_key
assert "numpy" not in sys.modules
from bgsub.io.sources import open_source
open_source(sys.modules["numpy"].zeros((2, 4, 4)))
assert not {"av", "tifffile", "PIL", "numba"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
