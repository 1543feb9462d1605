"""The command for one input, and `bgsub.separate`."""

import io
import subprocess
import sys
import threading
from functools import partial

import cv2
import numpy as np
import pytest
import square
from helpers import iou, read_summary, read_video, save_video

import bgsub
from bgsub.cli import main
from bgsub.engine import offline
from bgsub.engine.observer import Observer

FRAMES, TRUTH = square.scene()


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_video(tmp_path / "clip.mp4", FRAMES)


def test_with_no_options_it_writes_three_videos_and_a_summary(tmp_path, capsys):
    assert main(["run", "clip.mp4"]) == 0
    folder = tmp_path / "results/clip"
    names = {path.name for path in folder.iterdir()}
    assert names == {"background.mp4", "mask.mp4", "side_by_side.mp4", "summary.json"}
    facts = {"format": 1, "frames": 30, "width": 128, "height": 96, "duration": 3, "complete": True}
    summary = read_summary(folder)
    assert facts.items() <= summary.items()
    assert summary["settings"]["method"] == "rpca"
    assert summary["timings"]["seconds"] > 0
    assert "30 frames" in capsys.readouterr().out


def test_a_span_keeps_its_place_in_the_input(tmp_path, capsys):
    assert (
        main(["run", "clip.mp4", "--start", "10", "--end", "2.5s", "--write", "masks", "-q"]) == 0
    )
    masks = sorted(path.stem for path in (tmp_path / "results/clip/masks").iterdir())
    assert masks == [f"{number:06}" for number in range(11, 26)]
    assert read_summary(tmp_path / "results/clip")["first_frame"] == 10
    assert capsys.readouterr() == ("", "")


def test_a_glob_of_images_is_one_input_named_for_its_folder(tmp_path):
    (tmp_path / "shot").mkdir()
    for index, image in enumerate(FRAMES):
        cv2.imwrite(f"shot/{index}.png", image)
    (tmp_path / "shot/Thumbs.db").write_text("no frame")
    assert main(["run", *sorted(map(str, tmp_path.glob("shot/*"))), "--write", "events"]) == 0
    assert read_summary(tmp_path / "results/shot")["frames"] == 30
    for job in partial(bgsub.run, write="clips"), partial(bgsub.compare, methods="median"):
        result = job(tmp_path.glob("shot/*.png"), "again")
        assert (result.folder.name, result.summary["frames"]) == ("shot", 30)


@pytest.mark.parametrize("command", [["run", ""], ["run", "clip.mp4", "-o", ""], ["compare", ""]])
def test_an_empty_path_is_not_the_current_folder(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(command)
    assert "expected a path" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["absent.mp4", "text.mp4", "two\nlines.mp4"])
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, capsys, name):
    (tmp_path / "text.mp4").write_text("no video")
    assert main(["run", name]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name[-8:] in line
    assert not (tmp_path / "results").exists()


def test_damaged_input_gives_what_can_be_read_and_says_so_each_time(tmp_path, capsys):
    whole = save_video(tmp_path / "cut.mkv", FRAMES).read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) * 2 // 3])
    for _ in range(2):
        assert main(["run", "cut.mkv", "--quiet"]) == 3
        assert "could be read" in capsys.readouterr().err
    summary = read_summary(tmp_path / "results/cut")
    assert summary["complete"] is False
    assert 10 < summary["frames"] == len(read_video(tmp_path / "results/cut/mask.mp4")[0]) < 30
    with pytest.warns(RuntimeWarning, match="could be read"):
        assert len(list(bgsub.separate("cut.mkv"))) == summary["frames"]


@pytest.mark.parametrize(
    "wrong",
    [
        "--write=film",
        "--scale=0",
        "--sensitivity=nan",
        "--start=soon",
        "--region=1,2,3",
        "--jobs=0",
    ],
)
def test_wrong_usage_exits_with_2(capsys, wrong):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "clip.mp4", wrong])
    assert wrong.partition("=")[2] in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("shape", [(2, 1, 1), (3, 5, 7, 3), (2, 3, 300)])
def test_tiny_black_footage_gives_every_output(tmp_path, shape):
    np.save("tiny.npy", np.zeros(shape, np.uint8))
    every = (
        "background,mask,side-by-side,foreground,overlay,masks,plate,stacks,cutout,clips,regions"
    )
    assert main(["run", "tiny.npy", "--write", every]) == 0
    assert read_summary(tmp_path / "results/tiny")["frames_with_motion"] == 0


@pytest.mark.parametrize(("fps", "duration"), [(None, 1.2), (10, 3.0)])
def test_an_assumed_rate_is_said_and_a_given_one_is_used(fps, duration):
    summary = bgsub.run(np.zeros((30, 16, 16), np.uint8), write="events", fps=fps).summary
    assert (summary["duration"], summary["fps_assumed"]) == (duration, fps is None)
    assert ["assume 25" in each for each in summary["notices"]] == [True] * (fps is None)


@pytest.mark.parametrize(
    "job", [partial(bgsub.run, method="pca", write="events"), partial(bgsub.compare, methods="pca")]
)
def test_options_mean_the_same_however_they_are_typed(job):
    job(FRAMES[:4], fps=np.int64(10), scale=np.float32(0.5), rank=np.int64(1), start="0s")
    assert job(FRAMES[:4], fps=10.0, scale=0.5, rank=1).up_to_date


def test_a_terminal_gets_a_bar_and_notices_are_shown_and_kept(tmp_path, monkeypatch):
    def announcing(source, settings, observer, **options):
        observer.notice("a cut at 1.0 s")
        return engine(source, settings, observer, **options)

    engine, terminal = offline.separate_source, io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(offline, "separate_source", announcing)
    monkeypatch.setattr(sys, "stderr", terminal)
    assert main(["run", "clip.mp4", "--write", "events"]) == 0
    assert "separating" in terminal.getvalue()
    assert "a cut at 1.0 s" in terminal.getvalue()
    assert read_summary(tmp_path / "results/clip")["notices"] == ["a cut at 1.0 s"]


@pytest.mark.parametrize(
    "job", [lambda *a, **k: list(bgsub.separate(*a, method="pca", **k)), bgsub.run, bgsub.compare]
)
def test_an_observer_is_heard_even_if_it_is_falsy(job):
    class Stages(list, Observer):
        def progress(self, stage, done, total):
            self.append(stage)

    job(FRAMES[:4], observer=(stages := Stages()))
    assert stages


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "bgsub", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"numpy", "cv2", "av", "numba", "tqdm"}


def test_separate_keeps_the_type_of_an_array():
    frames = FRAMES.astype(np.uint16) * 16
    separations = list(bgsub.separate(frames))
    assert [s.index for s in separations] == list(range(30))
    assert np.array_equal([s.frame for s in separations], frames)
    assert separations[0].background.dtype == np.uint16
    assert iou(np.stack([s.mask for s in separations]) == 255, TRUTH) > 0.8


def test_leaving_separate_early_leaves_no_threads():
    before = set(threading.enumerate())
    for _ in bgsub.separate("clip.mp4"):
        break
    assert set(threading.enumerate()) <= before
