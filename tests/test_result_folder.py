"""No fault loses work, and nothing looks finished that isn't."""

import json
import os
import shutil
import signal
import threading
from itertools import count
from pathlib import Path

import cv2
import pytest
import square
from helpers import contents, posix_only, read_video, save_video, start_bgsub, wait_for

import bgsub
from bgsub import BgsubError
from bgsub.cli import main
from bgsub.engine.observer import Observer
from bgsub.io.results import ResultFolder
from bgsub.jobs.options import Options
from bgsub.jobs.run import run_into

FRAMES, _ = square.scene(12)
FOLDER = Path("results/clip")


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_video(tmp_path / "clip.mp4", FRAMES)


class AtFrame(Observer):
    def __init__(self, action):
        self.action = action

    def progress(self, stage, done, total):
        if (stage, done) == ("separating", 8):
            self.action()


def test_the_same_input_and_settings_are_up_to_date(capsys):
    assert main(["run", "clip.mp4", "--end", "1s"]) == 0
    before = contents(FOLDER)
    assert main(["run", "./clip.mp4", "--end", "00:01", "--scale", "1", "--write", "mask"]) == 0
    assert "up to date" in capsys.readouterr().out
    assert contents(FOLDER) == before


def test_only_what_is_missing_is_written():
    bgsub.run("clip.mp4", write="mask,masks")
    before, dated = contents(FOLDER), (FOLDER / "mask.mp4").stat().st_mtime_ns
    (FOLDER / "masks/000003.png").unlink()
    result = bgsub.run("clip.mp4", write="mask,masks,events")
    assert {*contents(FOLDER)} == {*before, "events.csv"}
    assert {*result.summary["files"]} == {*before, "events.csv", "masks/"} - {"summary.json"}
    assert (FOLDER / "mask.mp4").stat().st_mtime_ns == dated


@pytest.mark.parametrize(
    ("change", "choices", "message"),
    [
        (lambda: None, {"sensitivity": 2}, r"other settings \(sensitivity\)"),
        (lambda: save_video("clip.mp4", FRAMES[::-1]), {}, "other footage"),
        (lambda: cv2.imwrite("region.png", FRAMES[0]), {}, r"other settings \(regions\)"),
        (lambda: os.truncate(FOLDER / "mask.mp4", 99), {}, "has changed"),
    ],
)
def test_an_earlier_result_is_replaced_only_on_request(change, choices, message):
    cv2.imwrite("region.png", FRAMES[1])
    bgsub.run("clip.mp4", regions="region.png")
    change()
    before = contents(FOLDER)
    with pytest.raises(BgsubError, match=f"{message}.*--overwrite"):
        bgsub.run("clip.mp4", regions="region.png", **choices)
    assert contents(FOLDER) == before
    assert not bgsub.run("clip.mp4", regions="region.png", overwrite=True, **choices).up_to_date
    assert bgsub.run("clip.mp4", regions="region.png", **choices).up_to_date


def test_overwriting_leaves_what_the_user_added_or_edited():
    bgsub.run("clip.mp4", write="mask,masks,events")
    theirs = {"notes.txt": b"mine", "masks/best.png": b"mine", "events.csv": b"corrected"}
    for name, data in theirs.items():
        (FOLDER / name).write_bytes(data)
    bgsub.run("clip.mp4", write="objects", overwrite=True)
    after = contents(FOLDER)
    assert {*after} == {*theirs, "objects.csv", "summary.json"}
    assert theirs.items() <= after.items()


@pytest.mark.parametrize("name", ["mask.mp4", "summary.json", "masks/000001.png"])
def test_a_file_that_bgsub_did_not_write_is_never_replaced(name):
    (FOLDER / name).parent.mkdir(parents=True)
    (FOLDER / name).write_text("{}")
    with pytest.raises(BgsubError, match="in the way"):
        bgsub.run("clip.mp4", write="mask,masks", overwrite=True)
    assert contents(FOLDER) == {name: b"{}"}


def test_nor_is_one_that_appears_during_the_run():
    with pytest.raises(BgsubError, match="in the way"):
        bgsub.run("clip.mp4", observer=AtFrame(lambda: (FOLDER / "mask.mp4").write_text("mine")))
    assert contents(FOLDER) == {"mask.mp4": b"mine"}


def test_a_summary_cannot_have_files_outside_its_folder_deleted(clip):
    summary = bgsub.run("clip.mp4").summary
    summary["files"]["../../clip.mp4"] = clip.stat().st_size
    (FOLDER / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(BgsubError, match="in the way"):
        bgsub.run("clip.mp4", overwrite=True)
    assert clip.exists()


def test_inputs_are_never_written_over():
    bgsub.run("clip.mp4", write="plate,masks")
    shutil.copy("clip.mp4", "mask.mp4")
    bgsub.run("mask.mp4")
    before = contents(Path())
    for source, output, choices in [
        ("results/mask/mask.mp4", "results", {}),
        ("clip.mp4", "results", {"reference": FOLDER / "plate.png"}),
        (FOLDER / "masks", FOLDER, {}),
    ]:
        with pytest.raises(BgsubError, match="input"):
            bgsub.run(source, output, overwrite=True, **choices)
    assert contents(Path()) == before


def test_nor_are_they_when_an_output_is_completed_or_unfinished_files_are_cleared():
    bgsub.run("clip.mp4", write="masks")
    (FOLDER / "masks/000003.png").unlink()
    with pytest.raises(BgsubError, match="is an input"):
        run_into("clip.mp4", FOLDER, Options(), ["masks"], other_inputs=[FOLDER / "masks"])
    (FOLDER / ".unfinished").mkdir()
    salvaged = shutil.copy("clip.mp4", FOLDER / ".unfinished")
    with pytest.raises(BgsubError, match="is an input"):
        bgsub.run(salvaged, overwrite=True)
    assert Path(salvaged).exists()


@posix_only
def test_nor_is_an_input_that_a_link_leads_to():
    bgsub.run("clip.mp4", write="plate")
    Path("region.png").symlink_to(FOLDER / "plate.png")
    with pytest.raises(BgsubError, match="is an input"):
        bgsub.run("clip.mp4", regions="region.png", overwrite=True)
    bgsub.compare("clip.mp4", methods="pca")
    Path("clip.mov").symlink_to(FOLDER / "comparison.mp4")
    with pytest.raises(BgsubError, match="is an input"):
        bgsub.compare("clip.mov", methods="pca", overwrite=True)


@pytest.mark.parametrize("held", ["summary.json", "mask.mp4", "masks/000005.png", "events.csv"])
def test_a_file_that_windows_holds_open_leaves_the_earlier_result_whole(held, monkeypatch):
    def unless_held(function):
        def step(*paths, **options):
            if FOLDER / held in map(Path, paths):
                raise PermissionError(13, "In use by another process", str(paths[0]))
            return function(*paths, **options)

        return step

    bgsub.run("clip.mp4", write="background,mask,masks,events")
    before = contents(FOLDER)
    for name in ("rename", "replace", "unlink"):
        monkeypatch.setattr(os, name, unless_held(getattr(os, name)))
    with pytest.raises(BgsubError, match=f"{Path(held).name} cannot be replaced.*close the"):
        bgsub.run("clip.mp4", write="background,mask,masks", scale=0.5, overwrite=True)
    assert contents(FOLDER) == before


def test_a_second_run_into_the_same_folder_is_turned_away():
    def second_run():
        with pytest.raises(BgsubError, match="another bgsub"):
            bgsub.run("clip.mp4", overwrite=True)
        tried.append(True)

    tried = []
    bgsub.run("clip.mp4", observer=AtFrame(second_run))
    assert tried
    assert len(read_video(FOLDER / "mask.mp4")[0]) == 12


def test_an_interrupted_overwrite_keeps_the_earlier_result_and_leaves_no_threads():
    bgsub.run("clip.mp4")
    before, threads = contents(FOLDER), set(threading.enumerate())
    interrupt = AtFrame(lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        bgsub.run("clip.mp4", write="mask,masks,stacks,objects", overwrite=True, observer=interrupt)
    assert contents(FOLDER) == before
    assert set(threading.enumerate()) <= threads


def test_a_kill_at_any_step_of_publishing_loses_nothing(tmp_path, monkeypatch):
    def publish(path, text, names):
        folder = ResultFolder(path)
        with folder.claim() as drafts:
            for name in names:
                (drafts / name).parent.mkdir(exist_ok=True)
                (drafts / name).write_text(text)
            folder.publish({"text": text})

    def after_a_snapshot(function):
        def step(*args, **options):
            shutil.copytree(tmp_path / "live", tmp_path / f"killed{next(steps)}")
            return function(*args, **options)

        return step

    publish(tmp_path / "live", "old", ["both", "only_old", "sub/both"])
    steps = count()
    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(os, name, after_a_snapshot(getattr(os, name)))
        publish(tmp_path / "live", "new", ["both", "only_new", "sub/both"])

    recovered = []
    for path in tmp_path.glob("killed*"):
        if summary := ResultFolder(path).summary():
            files = [name for name in summary["files"] if name != "sub/"]
            assert {(path / name).read_text() for name in files} == {summary["text"]}
        with ResultFolder(path).claim():
            pass
        files = contents(path)
        recovered.append(json.loads(files.pop("summary.json"))["text"])
        whole = ["both", f"only_{recovered[-1]}", "sub/both"]
        assert files == dict.fromkeys(whole, recovered[-1].encode())
    assert recovered.count("old") >= 1
    assert recovered.count("new") >= 6


@posix_only
@pytest.mark.parametrize(("sent", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_after_a_signal_running_again_just_works(sent, status):
    process = start_bgsub("run", "clip.mp4", "--scale", 12, "--write", "mask,masks")
    wait_for(lambda: any(FOLDER.glob(".unfinished/masks/*")))
    process.send_signal(getattr(signal, sent))
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert not list(FOLDER.glob("[!.]*"))
    assert main(["run", "clip.mp4", "--write", "mask"]) == 0
    assert {path.name for path in FOLDER.iterdir()} == {"mask.mp4", "summary.json"}


@posix_only
@pytest.mark.parametrize("name", ["background", "cutout", "plate", "stacks", "objects", "clips"])
def test_a_full_disk_gets_one_line_and_keeps_the_earlier_result(capsys, name):
    import resource

    bgsub.run("clip.mp4", write=name)
    before, limits = contents(FOLDER), resource.getrlimit(resource.RLIMIT_FSIZE)
    largest = max(len(data) for file, data in before.items() if file != "summary.json")
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest - 20, limits[1]))
    try:
        status = main(["run", "clip.mp4", "--write", name, "--overwrite"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (line,) = capsys.readouterr().err.splitlines()
    assert (status, contents(FOLDER)) == (1, before)
    assert "cannot write" in line


def test_a_folder_that_cannot_be_made_gets_one_line(capsys):
    assert main(["run", "clip.mp4", "-o", "clip.mp4/out"]) == 1
    assert "cannot write the results" in capsys.readouterr().err
