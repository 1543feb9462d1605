"""Many inputs, on this machine and on a Dask cluster."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
import square
import tifffile
from helpers import contents, posix_only, read_table, save_video, start_bgsub, wait_for
from PIL import Image

import bgsub
from bgsub import BgsubError, threads
from bgsub.cli import batch, main
from bgsub.io.tables import write_table
from bgsub.jobs.inputs import find_inputs, result_folders
from bgsub.jobs.workers import LocalWorkers, default_jobs

FRAMES, _ = square.scene(12)


@pytest.fixture(autouse=True)
def videos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("videos").mkdir()
    return Path("videos")


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    return [Path(name) for name in names]


def test_a_bad_file_stops_nothing_and_a_second_run_does_only_what_is_missing(videos, capfd):
    for name in ("a.mp4", "a.mkv", "b.mp4"):
        save_video(videos / name, square.scene(24)[0])
    (videos / "bad.mp4").write_text("no video")
    os.truncate(videos / "a.mkv", (videos / "a.mkv").stat().st_size * 2 // 3)

    assert main(["run", "videos", "--jobs", "2", "--write", "events"]) == 1
    printed = capfd.readouterr()
    assert sorted(line.split(": ")[1] for line in printed.err.splitlines()) == [
        str(videos / "a.mkv"),
        str(videos / "bad.mp4"),
    ]
    assert "4 inputs" in printed.out
    rows = read_table(Path("results/batch.csv"))
    assert [(row["outcome"], Path(row["folder"]).name) for row in rows] == [
        ("damaged", "a_mkv"),
        ("done", "a_mp4"),
        ("done", "b"),
        ("failed", ""),
    ]

    shutil.copy(videos / "b.mp4", videos / "bad.mp4")
    assert main(["run", "videos", "--jobs", "1", "--write", "events"]) == 3
    outcomes = [row["outcome"] for row in read_table(Path("results/batch.csv"))]
    assert outcomes == ["damaged", "up to date", "up to date", "done"]


@pytest.mark.parametrize("more", [[], ["absent.mp4"], ["{}/2.jpg"]])
@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:hunter2@camera.invalid/live",
        "RTSP://camera.invalid/user=admin&password=hunter2",
        "http://admin:hunter2@camera.invalid/1.jpg",
        "admin:hunter2@camera.invalid/live",
    ],
)
def test_an_address_is_refused_without_its_password(address, more, monkeypatch, capfd):
    monkeypatch.setattr(batch, "LocalWorkers", ThreadPoolExecutor)
    assert main(["run", address, *(name.format(Path(address).parent) for name in more)]) == 1
    printed = capfd.readouterr()
    assert "addresses are not read" in printed.err
    assert "hunter2" not in f"{printed} {contents(Path())}"


@pytest.mark.parametrize(
    "command", ["run a.mp4 --reference", "run a.mp4 --region", "compare a.mp4 --truth", "compare"]
)
def test_nor_is_it_shown_where_an_address_stands_for_another_file(command, capsys):
    save_video("a.mp4", FRAMES)
    assert main([*command.split(), "http://admin:hunter2@camera.invalid/1.jpg"]) == 1
    assert "http://camera.invalid: " in (message := capsys.readouterr().err)
    assert "hunter2" not in message


@pytest.mark.parametrize(
    "second",
    [
        "results/a/background.mp4",
        "results/a/masks",
        "results/a/masks/*.png",
        pytest.param("link.mp4", marks=posix_only),
        pytest.param("links", marks=posix_only),
    ],
)
def test_no_job_replaces_another_input_of_its_batch(second, monkeypatch, capsys):
    monkeypatch.setattr(batch, "LocalWorkers", ThreadPoolExecutor)
    folder = bgsub.run(save_video("a.mp4", FRAMES), write="background,masks").folder.absolute()
    if second.startswith("link"):
        Path("link.mp4").symlink_to(folder / "background.mp4")
        Path("links").mkdir()
        for mask in folder.glob("masks/*"):
            Path("links", mask.name).symlink_to(mask)
    before, inputs = contents(folder), map(str, Path().glob(second))
    assert main(["run", "a.mp4", *inputs, "--write", "events", "--overwrite"]) == 1
    assert "is an input" in capsys.readouterr().err
    assert [row["outcome"] for row in read_table(Path("results/batch.csv"))] == ["failed", "done"]
    assert contents(folder) == before


def test_one_table_and_one_page_span_old_and_new_results(videos, monkeypatch):
    monkeypatch.setattr(batch, "LocalWorkers", ThreadPoolExecutor)
    old = bgsub.run(save_video(videos / "=old.mp4", FRAMES), write="review").folder
    assert {"review.html", "events.csv", "clips/001.jpg", "clips/001.mp4"} < contents(old).keys()
    save_video(videos / "new.mp4", square.scene(20, range(8, 20))[0])
    save_video(videos / "still.mp4", square.scene(12, [])[0])
    touch("videos/bad.mp4")
    monkeypatch.chdir(videos)
    command = ["run", ".", "-o", "../results", "--write"]
    assert main([*command, "review"]) == 1
    results = Path("../results")
    assert read_table(results / "batch.csv")[0]["outcome"] == "up to date"
    assert read_table(results / "batch_events.csv") == [
        {"input": name, "folder": str(results / stem), "event": "1", **row}
        for name, stem in (("'=old.mp4", "=old"), ("new.mp4", "new"))
        for row in read_table(results / stem / "events.csv")
    ]
    assert "2 events in 4.4 s of footage" in (results / "review.html").read_text("utf-8")

    table = results / "new/events.csv"
    table.write_bytes(table.read_bytes().replace(b"0.8,", b"cat,"))  # Of the same size.
    assert main([*command, "review"]) == 1
    assert "events.csv has changed" in read_table(results / "batch.csv")[2]["message"]
    assert main([*command, "objects", "--overwrite"]) == 1
    assert [path.name for path in results.glob("*.*")] == ["batch.csv"]


@pytest.mark.parametrize("name", ["batch.csv", "batch_events.csv", "review.html"])
def test_a_file_of_the_user_is_not_replaced(name, videos, capsys):
    touch("videos/a.mp4")
    Path(name).write_text("mine")
    assert main(["run", "videos", "-o", ".", "--write", "review", "--overwrite"]) == 1
    assert f"{name} is not bgsub's" in capsys.readouterr().err
    assert Path(name).read_text() == "mine"


def test_names_stay_text_in_a_spreadsheet():
    risky = ["=1+1.mp4", "+a", "-a", "@a", "\t=a", "0012", "2024-01-05"]
    write_table(Path("t.csv"), ["name"], [[name] for name in (*risky, 'a,"b".mp4', "1.mp4", -1)])
    names = [row["name"] for row in read_table(Path("t.csv"))]
    assert names == [*(f"'{name}" for name in risky), 'a,"b".mp4', "1.mp4", "-1"]


def test_a_folder_stands_for_its_videos_its_stacks_or_its_frames():
    clips = touch("videos/2.mp4", "videos/10.MOV")
    touch("videos/2.jpg", "videos/._2.mp4", "videos/notes.txt")
    assert find_inputs([Path("videos"), clips[0].absolute()])[1:] == clips[1:]
    assert find_inputs([Path("videos")]) == clips

    frames = touch(*(f"frames/{index}.png" for index in range(30)))
    assert find_inputs([Path("frames")]) == [Path("frames")]
    assert find_inputs([*frames[:9], clips[0], *frames[9:]]) == [tuple(frames), clips[0]]

    stacks, pages = touch("stacks/a.tif", "stacks/b.tif"), touch("pages/1.tif", "pages/2.tif")
    for stack, page in zip(stacks, pages, strict=True):
        tifffile.imwrite(stack, np.zeros((5, 8, 8), np.uint16))
        cv2.imwrite(page, np.zeros((8, 8), np.uint16))
    assert find_inputs([Path("stacks")]) == find_inputs(stacks) == stacks
    assert find_inputs([Path("pages")]) == [Path("pages")]


@pytest.mark.parametrize("photos", [3, 12])
def test_neither_a_video_among_photos_nor_the_photos_are_passed_over(photos):
    frames = touch(*(f"card/IMG_{index}.jpg" for index in range(photos)))
    (video,) = touch("card/MOV_13.mp4")
    assert find_inputs([Path("card")]) == [video, Path("card")]
    tifffile.imwrite(stack := Path("card/z.tif"), np.zeros((5, 8, 8), np.uint16))
    assert find_inputs([Path("card")]) == [video, stack, tuple(frames)]
    assert find_inputs([video, *frames, stack]) == [video, stack, tuple(frames)]


def test_thumbnails_and_cover_art_are_no_footage():
    clips = touch(*(f"videos/{name}.mp4" for name in "abc"))
    touch(*(f"videos/{name}.jpg" for name in ("a", "b.mp4", "c-thumb", "cover", "poster")))
    assert find_inputs([Path("videos")]) == clips
    Path("videos/poster.jpg").unlink()
    first, *others = map(Image.fromarray, FRAMES)
    first.save(animation := Path("videos/d.webp"), save_all=True, append_images=others)
    assert find_inputs([Path("videos")]) == [*clips, animation]


def test_a_glob_that_the_shell_left_is_expanded(videos, monkeypatch, capsys):
    monkeypatch.setattr(batch, "LocalWorkers", ThreadPoolExecutor)
    for name in ("a[1].mp4", "a[1]b.mp4", "a1.mp4"):
        save_video(videos / name, FRAMES)
    assert main(["run", "videos/a[1]*.mp4", "--write", "events"]) == 0
    assert {path.parent.name for path in Path("results").glob("*/events.csv")} == {"a[1]", "a[1]b"}
    assert main(["run", "videos/*.avi"]) == 1
    assert "*.avi: no such file" in capsys.readouterr().err


def test_namesakes_get_folders_of_their_own():
    names = {
        "a/cam.mp4": "a_cam",
        "b/cam.mp4": "b_cam",
        "a/door.mp4": "door_mp4",
        "a/DOOR.avi": "DOOR_avi",
        "x/c/gate.mp4": "c_gate_mp4_1",
        "y/c/gate.mp4": "c_gate_mp4_2",
        "a/batch.csv.mp4": "batch.csv_mp4",
        "a/...mp4": "input",
    }
    folders = result_folders([Path(name) for name in names], Path("out"))
    assert [folder.name for folder in folders] == list(names.values())


def test_a_result_stays_put_when_a_namesake_arrives(videos):
    first = save_video(videos / "cam.mp4", FRAMES)
    bgsub.run(first, write="events")
    folders = result_folders([videos / "cam.avi", first], Path("results"))
    assert [folder.name for folder in folders] == ["cam_avi", "cam"]


@pytest.mark.parametrize(("free", "jobs"), [(1e9, 1), (7e9, 2), (99e9, 6)])
def test_the_default_number_of_jobs_fits_the_memory_and_the_cores(free, jobs, monkeypatch):
    monkeypatch.setenv("BGSUB_THREADS", "6")
    monkeypatch.setattr("bgsub.jobs.workers.available_memory", lambda: free)
    assert default_jobs() == jobs


def test_a_crash_fails_one_job_and_workers_share_the_cores(monkeypatch):
    monkeypatch.setenv("BGSUB_THREADS", "6")
    with LocalWorkers(2) as workers:
        crashed = workers.submit(os._exit, 1)
        others = [workers.submit(threads.budget) for _ in range(5)]
        assert [future.result() for future in others] == [3] * 5
        with pytest.raises(BgsubError, match="crashed"):
            crashed.result()


@posix_only
def test_ctrl_c_stops_the_workers_too(videos):
    for name in "abc":
        save_video(videos / f"{name}.mp4", FRAMES)
    process = start_bgsub("run", videos, "--jobs", 1, "--scale", 12, "--write", "masks")
    wait_for(lambda: any(Path("results").glob("a/.unfinished/masks/*")))
    children = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == "bgsub: interrupted\n"
    wait_for(lambda: all(_has_ended(child) for child in children))
    assert not list(Path("results").glob("[bc]"))


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_cluster_that_loses_a_worker_gives_the_same_results_as_this_machine(videos, tmp_path):
    distributed = pytest.importorskip("distributed")
    for index in range(6):
        save_video(videos / f"{index}.mp4", np.roll(FRAMES, index, axis=0))
    with ExitStack() as cleanup:
        cluster = distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
        address = cleanup.enter_context(cluster).scheduler_address
        command = [sys.executable, "-m", "dask", "worker", address, "--host", "127.0.0.1"]
        command += ["--nthreads=1", "--no-nanny"]
        command += ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        workers = [subprocess.Popen(command, cwd=videos, stderr=subprocess.DEVNULL) for _ in "ab"]
        for worker in workers:
            cleanup.enter_context(worker)
            cleanup.callback(worker.kill)
        wait_for(lambda: len(cluster.scheduler.workers) == 2)

        run = start_bgsub("run", videos, "--write", "masks,objects", "--scheduler", address)
        cleanup.callback(run.kill)
        victim = psutil.Process(workers[0].pid)
        wait_for(lambda: any(".unfinished" in file.path for file in victim.open_files()))
        victim.kill()
        assert (run.communicate(timeout=120)[1], run.returncode) == ("", 0)

    for video in videos.glob("*.mp4"):
        local = contents(bgsub.run(video, "local", write="masks,objects").folder)
        remote = contents(Path("results", video.stem))
        assert local | {"summary.json": b""} == remote | {"summary.json": b""}
        assert "summary.json" in remote
