"""`bgsub live` on a file that is played, and on a stand-in for OpenCV's camera."""

import json
import math
import os
import signal
import sys
import time

import cv2
import numpy as np
import pytest
from helpers import (
    iou,
    posix_only,
    read_summary,
    read_table,
    read_video,
    save_truth,
    save_video,
    start_bgsub,
    wait_for,
)
from square import HEIGHT, SIDE, WIDTH, scene

import bgsub
from bgsub.cli import main
from bgsub.engine.online import OnlineSeparator
from bgsub.io.camera import camera, device
from bgsub.io.camera.pace import Pace
from bgsub.jobs import live as job
from bgsub.jobs.options import OUTPUTS

VIDEOS = "raw.mp4", "background.mp4", "mask.mp4", "side_by_side.mp4"
FRAMES, TRUTH = scene(40, present=range(15, 40))
TIMES = np.arange(40) / 40

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's device files")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return save_video(tmp_path_factory.mktemp("clip") / "yard.mp4", FRAMES, TIMES)


@pytest.fixture
def live(tmp_path):
    """Runs the command, and gives its exit status and its folder."""

    def call(*arguments):
        before = set(tmp_path.glob("out/*"))
        status = main(["live", *map(str, arguments), "-o", str(tmp_path / "out"), "--no-preview"])
        return status, next(iter(set(tmp_path.glob("out/*")) - before), None)

    return call


@pytest.fixture
def never_stale(monkeypatch):
    monkeypatch.setattr(camera, "STALE", 1000)


def test_a_file_is_played_at_its_own_pace_and_recorded(live, clip, never_stale, capsys):
    status, folder = live(clip)
    summary = read_summary(folder)
    assert status == 0
    assert set(summary["files"]) == {*VIDEOS, "events.csv"}
    assert (summary["frames"], summary["dropped"], summary["complete"]) == (40, 0, True)
    assert (summary["width"], summary["height"]) == (WIDTH, HEIGHT)
    assert summary["timings"]["seconds"] >= TIMES[-1]
    for name in VIDEOS:
        assert read_video(folder / name)[1] == pytest.approx(TIMES, abs=1e-3)
    assert np.abs(read_video(folder / "raw.mp4")[0] - read_video(clip)[0]).mean() < 2
    assert iou(read_video(folder / "mask.mp4", "gray")[0] > 127, TRUTH) > 0.8
    assert "40 frames in 1.0 s" in capsys.readouterr().out
    assert bgsub.run(folder / "raw.mp4", folder, write=[]).summary["frames"] == 40


def test_it_writes_all_that_run_writes(live, clip, never_stale):
    _, folder = live(clip, "--write", ",".join(OUTPUTS), "--scale", 0.5)
    assert {file for files in OUTPUTS.values() for file in files} < set(
        read_summary(folder)["files"]
    )
    assert read_table(folder / "events.csv")[0]["first_frame"] == "15"
    assert read_video(folder / "clips/001.mp4")[0].shape[1:3] == (HEIGHT // 2, WIDTH // 2)


@pytest.fixture
def hurried(monkeypatch, never_stale):
    """A file is played as fast as it is separated, and no frame is dropped."""
    place = Pace.place
    monkeypatch.setattr(Pace, "place", lambda *a, **k: (place(*a, **k)[0], 0))
    monkeypatch.setattr(camera, "MAX_WAITING", math.inf)


def test_events_are_printed_as_in_the_table_and_only_their_clips_are_kept(
    live, hurried, tmp_path, capsys
):
    frames, _ = scene(260, present=[*range(61, 79), *range(200, 219)])
    path = save_video(tmp_path / "two.mp4", frames)
    status, folder = live(path, "--events-only", "--json", "--before", 1)
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(x["event"], x["number"]) for x in lines] == [
        (kind, number) for number in (1, 2) for kind in ("start", "end")
    ]
    rows = read_table(folder / "events.csv")
    assert [(row["first_frame"], row["last_frame"]) for row in rows] == [
        ("61", "78"),
        ("200", "218"),
    ]
    for row, start, end in zip(rows, lines[::2], lines[1::2], strict=True):
        assert row == {name: str(end[name]) for name in row}
        assert start.items() - end.items() == {("event", "start")}
    assert (status, read_summary(folder)["events"]) == (0, 2)
    assert {path.name for path in folder.iterdir()} == {"clips", "events.csv", "summary.json"}

    images, times, _ = read_video(lines[1]["clip"])
    assert times == pytest.approx(np.arange(len(times)) / 10)
    assert len(times) < 100
    # The keyframe at 4 s is the last that is a second or more before the event.
    assert np.abs(images - frames[40:][: len(images)]).mean(axis=(1, 2, 3)).max() < 4
    assert (cv2.imread(str(folder / "clips/002.jpg"))[..., 2] > 200).sum() > SIDE**2 / 2


def test_regions_sizes_and_zones_count_as_in_run(live, clip, hurried):
    def found(*options):
        return read_summary(live(clip, "--write", "events", *options)[1])["events"]

    assert found("--exclude", "0,30,128,40") == found("--min-area", 2 * SIDE**2) == 0
    assert found("--min-event", 1) == 0
    _, folder = live(clip, "--count", 1, "--zone", "all=0,0,128,96", "--pixel-size", "2mm")
    (totals,) = read_table(folder / "track_totals.csv")
    assert (totals["unit"], totals["entries_to_all"]) == ("mm", "1")
    assert live(clip, "--region", "0,0,200,10") == (1, None)


def test_a_sitter_stays_whole_after_a_countdown_or_with_the_room_it_saved(
    live, hurried, tmp_path, capsys
):
    def last_mask(*arguments):
        folder = live(*arguments, "--write", "mask")[1]
        return read_video(folder / "mask.mp4", "gray")[0][-1] > 127, folder

    frames, truth = scene(2, present=[0])
    sitting, empty = frames[:1].repeat(70, axis=0), frames[1:].repeat(6, axis=0)
    times = np.arange(78)  # The sitter stays for longer than the usual hold.
    out_and_back = save_video(tmp_path / "a.mp4", np.vstack([sitting[:2], empty, sitting]), times)
    mask, folder = last_mask(out_and_back, "--countdown", 3)
    assert iou(mask, truth[0]) > 0.9
    assert read_summary(folder)["frames_with_foreground"] == 70

    always = save_video(tmp_path / "b.mp4", sitting, times[:70])
    reference = "--reference", folder / "empty.png"
    assert iou(last_mask(always, *reference)[0], truth[0]) > 0.9
    assert iou(last_mask(always, *reference, "--scale", 0.5)[0], truth[0, ::2, ::2]) > 0.8
    assert not last_mask(always, *reference, "--hold", 5)[0].any()
    cv2.imwrite(str(tmp_path / "small.png"), frames[1, :50])
    assert live(always, "--reference", tmp_path / "small.png") == (1, None)
    assert "the reference is 128×50" in capsys.readouterr().err


def test_a_single_frame_gives_every_output(live, clip):
    status, folder = live(clip, "--write", ",".join(OUTPUTS), "--seconds", 0.01)
    assert (status, read_summary(folder)["frames"]) == (0, 1)


def test_a_recording_is_scored_unless_frames_were_dropped(live, clip, never_stale, tmp_path):
    folder, truth = live(clip, "--write", "masks")[1], save_truth(tmp_path / "truth", TRUTH)
    assert bgsub.score(folder, truth).f_measure > 0.8
    (folder / "summary.json").write_text(json.dumps(read_summary(folder) | {"dropped": 1}))
    with pytest.raises(bgsub.BgsubError, match="frames were dropped"):
        bgsub.score(folder, truth)


def test_seconds_count_from_when_the_engine_is_ready(live, clip, monkeypatch, never_stale):
    monkeypatch.setattr(job, "warm_up", lambda *_: time.sleep(0.3))
    summary = read_summary(live(clip, "--seconds", 0.25)[1])
    assert (summary["frames"], summary["duration"]) == (10, 0.25)
    assert summary["timings"]["seconds"] >= 0.22


def test_each_recording_has_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda _: "now")
    names = [job.new_folder(tmp_path, "camera0").name for _ in range(3)]
    assert names == ["camera0_now", "camera0_now_2", "camera0_now_3"]


def test_stale_frames_are_dropped_and_counted_and_the_rest_keep_their_times(
    live, clip, monkeypatch
):
    cameras, separate, frames = [], OnlineSeparator.separate, camera.Camera.frames

    def fall_behind(stream, frame):
        if cameras:
            wait_for(lambda: cameras[0].dropped >= 10)
        return separate(stream, frame)

    monkeypatch.setattr(camera.Camera, "frames", lambda self: cameras.append(self) or frames(self))
    monkeypatch.setattr(OnlineSeparator, "separate", fall_behind)
    _, folder = live(clip)
    summary, (images, times, _) = read_summary(folder), read_video(folder / "raw.mp4")
    assert summary["dropped"] >= 10
    assert len(images) == summary["frames"] == 40 - summary["dropped"]
    shown = np.round(np.array(times) * 40).astype(int)
    assert (shown[0], shown[-1]) == (0, 39)
    assert np.abs(images - read_video(clip)[0][shown]).mean(axis=(1, 2, 3)).max() < 2
    assert read_video(folder / "mask.mp4")[1] == times


def test_deep_footage_of_an_odd_size_is_recorded(live, tmp_path):
    np.save(tmp_path / "deep.npy", FRAMES[:5, :95, :127, 1].astype(np.uint16) * 16)
    _, folder = live(tmp_path / "deep.npy", "--write", "masks")
    assert cv2.imread(str(folder / "masks/000001.png")).shape[:2] == (95, 127)
    assert 60 < read_video(folder / "raw.mp4")[0].mean() < 220


def test_a_file_that_is_cut_short_is_recorded_up_to_there(live, tmp_path, capsys):
    whole = save_video(tmp_path / "cut.mkv", FRAMES, TIMES)
    whole.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    status, folder = live(whole)
    assert (status, read_summary(folder)["complete"]) == (3, False)
    assert capsys.readouterr().err.count("cut.mkv") == 1


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "long.mp4"
    return save_video(path, np.tile(FRAMES[12:, ::2, ::2], (40, 1, 1, 1)))


def record_until(seconds, long_clip, output):
    """Start the command with no display, and wait until so many masks' worth is written."""
    environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    write = "--write", "background,mask,side-by-side,masks,clips"
    preview = [] if sys.platform == "linux" else ["--no-preview"]
    process = start_bgsub("live", long_clip, "-o", output, *write, *preview, env=environment)
    wait_for(lambda: list(output.glob(f"*/masks/{round(10 * seconds):06}.png")))
    return process, next(output.iterdir())


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_ctrl_c_ends_the_recording_in_good_order(long_clip, tmp_path, name):
    process, folder = record_until(1.2, long_clip, tmp_path)
    process.send_signal(getattr(signal, name))
    messages = process.communicate()[1]
    assert process.returncode == 0
    assert "recording without a window" in messages or sys.platform != "linux"
    summary = read_summary(folder)
    assert summary["complete"]
    assert {len(read_video(folder / name)[0]) for name in VIDEOS} == {summary["frames"]}
    assert len(read_table(folder / "events.csv")) == len(list(folder.glob("clips/*.jpg"))) == 1


def test_after_a_kill_all_but_the_last_seconds_play(long_clip, tmp_path):
    process, folder = record_until(3, long_clip, tmp_path)
    process.kill()
    process.communicate()
    written = len(list(folder.glob("masks/*")))
    assert all(
        len(read_video(folder / name)[0]) >= written - 22 for name in (*VIDEOS, "clips/001.mp4")
    )


class Webcam:
    """OpenCV's VideoCapture. Each opening gives the next of `lives` frames, or fails for None."""

    lives = ()

    def __init__(self, *_):
        self.left = next(self.lives, None)

    def isOpened(self):
        return self.left is not None

    def get(self, _):
        return 0.0

    def read(self):
        time.sleep(0.01)
        self.left -= 1
        return (True, FRAMES[20][..., ::-1].copy()) if self.left >= 0 else (False, None)

    def release(self):
        pass


@pytest.fixture
def webcam(monkeypatch, tmp_path):
    """Plugs in a camera 0, and gives its device file."""

    def plug_in(*lives):
        monkeypatch.setattr(cv2, "VideoCapture", Webcam)
        monkeypatch.setattr(Webcam, "lives", iter(lives))
        monkeypatch.setattr(device, "DEVICES", tmp_path)
        monkeypatch.setattr(device, "SETTLING", 0)
        (tmp_path / "video0").touch()
        return tmp_path / "video0"

    return plug_in


def test_the_default_is_camera_0_in_its_true_colours(live, webcam):
    webcam(10**6)
    status, folder = live("--seconds", 0.3)
    assert (status, read_summary(folder)["input"]) == (0, "camera 0")
    assert folder.name.startswith("camera0_")
    assert np.abs(read_video(folder / "raw.mp4")[0] - FRAMES[20]).mean() < 5


def test_an_unplugged_camera_leaves_what_was_recorded(live, webcam, capsys):
    webcam(3)
    status, folder = live("--seconds", 0.3)
    assert (status, read_summary(folder)["complete"]) == (3, False)
    assert len(read_video(folder / "raw.mp4")[0]) == read_summary(folder)["frames"]
    assert "camera 0: was unplugged" in capsys.readouterr().err


@pytest.mark.parametrize("life", [None, 0])
def test_a_busy_camera_is_named_as_such(live, webcam, life, capsys):
    webcam(life)
    assert live() == (1, None)
    assert "close other programs" in capsys.readouterr().err


@linux_only
def test_a_missing_camera_points_to_those_there_are(live, webcam, capsys):
    node = webcam()
    assert live(3) == (1, None)
    assert f"camera 3: no such camera; try one of {node}" in capsys.readouterr().err
    node.unlink()
    assert live() == (1, None)
    assert "camera 0: no camera is connected" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("live", "stamps", "times", "dues"),
    [
        (False, [0, 1, 61], [7, 8, 68], [100, 101, 161]),
        (True, [0, 1, 2], [7, 8, 9], [100, 100.8, 101.6]),  # A burst is spread out.
        (True, [0, 3600, 3601], [7, 7, 8], [100, 100, 100.8]),  # The camera's clock is set.
        (True, [None, None], [7, 7], [100, 100]),
    ],
)
def test_times_come_from_stamps_where_those_can_be_true(live, stamps, times, dues):
    pace = Pace(longest_gap=5)
    placed = [pace.place(stamp, 7, 100, live=live) for stamp in stamps]
    assert np.array(placed) == pytest.approx(np.column_stack([times, dues]))
