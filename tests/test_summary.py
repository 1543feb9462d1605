"""Summaries that another version wrote, or that were edited since."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import square
from helpers import contents, save_truth, save_video

import bgsub
from bgsub import BgsubError
from bgsub.cli import batch, main

FRAMES, TRUTH = square.scene(12)
FOLDER = Path("results/clip")
# As 0.1.0 wrote it, apart from the fingerprint and the files.
RELEASED = {
    "format": 1, "bgsub": "0.1.0", "path": "/videos/clip.mp4", "input": "clip.mp4", "frames": 12,
    "first_frame": 0, "width": 128, "height": 96, "input_width": 128, "input_height": 96,
    "fps": 10.0, "duration": 1.2, "complete": True, "damage": None, "frames_with_motion": 12,
    "events": 1, "notices": [], "timings": {"seconds": 0.763, "frames_per_second": 15.7},
    "settings": {
        "method": "rpca", "gray": False, "scale": 1.0, "start": "0", "end": None,
        "sensitivity": 1.0, "min_area": 0.0, "regions": [], "exclude": [], "reference": None,
        "min_event": 0.2, "merge_gap": 2.0,
    },
}  # fmt: skip


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batch, "LocalWorkers", ThreadPoolExecutor)
    save_video("clip.mp4", FRAMES)
    save_truth(Path("truth"), TRUTH)


def spoilt(value):
    """Every copy of a JSON value with one key missing or one value of the wrong type."""
    yield 7 if isinstance(value, str) else "text"
    for key in value if isinstance(value, dict) else ():
        yield {other: value[other] for other in value if other != key}
        yield from ({**value, key: inner} for inner in spoilt(value[key]))


def test_a_result_of_an_earlier_version_is_scored_but_not_added_to(capsys):
    summary = bgsub.run("clip.mp4", write="masks").summary
    score = bgsub.score(FOLDER, "truth")
    released = RELEASED | {key: summary[key] for key in ("fingerprint", "files")}
    (FOLDER / "summary.json").write_text(json.dumps(released))
    before = contents(FOLDER)

    assert bgsub.score(FOLDER, "truth") == score
    shutil.copy("clip.mp4", "other.mp4")
    for more in "--write masks", "--write events", "--sensitivity 2", "other.mp4 --write masks":
        assert main(["run", "clip.mp4", *more.split()]) == 1
        assert "an earlier version of bgsub made (0.1.0)" in capsys.readouterr().err
    assert contents(FOLDER) == before
    bgsub.run("clip.mp4", write="events", overwrite=True)
    assert {path.name for path in FOLDER.iterdir()} == {"events.csv", "summary.json"}


@pytest.mark.parametrize(("version", "age"), [("0.1.0", "an earlier"), ("0.100.0", "a later")])
def test_nor_is_a_comparison_of_another_version_up_to_date(version, age):
    summary = bgsub.compare("clip.mp4", methods="pca").summary
    (FOLDER / "comparison.json").write_text(json.dumps(summary | {"bgsub": version}))
    with pytest.raises(BgsubError, match=f"{age} version"):
        bgsub.compare("clip.mp4", methods="pca")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("run clip.mp4 --write mask", "summary.json"),
        ("run clip.mp4 absent.mp4 --write mask", "summary.json"),
        ("compare clip.mp4 --methods pca", "comparison.json"),
    ],
)
def test_a_missing_key_or_a_wrong_type_gets_a_clear_error(command, name, capsys):
    status = main(command.split())
    summary = json.loads((FOLDER / name).read_text())
    (FOLDER / name).write_text(json.dumps(summary))  # The layout does not matter.
    assert main(command.split()) == status
    assert "up to date" in capsys.readouterr().out
    for damaged in spoilt(summary):
        (FOLDER / name).write_text(json.dumps(damaged))
        assert main(command.split()) == 1
        assert "choose another folder with -o" in capsys.readouterr().err
    (FOLDER / name).write_text(json.dumps(summary | {"frames": None}))
    assert main([*command.split(), "--overwrite"]) == status


def test_scoring_with_such_a_summary_is_right_or_refused():
    summary = bgsub.run("clip.mp4", write="mask").summary
    score = bgsub.score(FOLDER, "truth")
    for damaged in spoilt(summary):
        (FOLDER / "summary.json").write_text(json.dumps(damaged))
        with suppress(BgsubError):
            assert bgsub.score(FOLDER, "truth").f_measure == pytest.approx(
                score.f_measure, abs=0.01
            )
