"""`bgsub live` on streams from a server on the loopback interface, and on pipes."""

import base64
import os
import socket
import threading
import time
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from helpers import contents, read_summary, read_video, save_video
from loopback import camera_server, motion_jpeg, refuses, sends, transport_stream
from square import HEIGHT, WIDTH, scene

from bgsub.cli import main
from bgsub.errors import InputError
from bgsub.io.camera import camera, network
from bgsub.io.camera.address import parse_address

FRAMES = scene(20)[0]
SECOND = transport_stream(FRAMES)


@pytest.fixture(autouse=True)
def direct_and_never_stale(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    monkeypatch.setattr(camera, "STALE", 1000)


def live(source, output, *arguments):
    return main(["live", str(source), "-o", str(output), "--no-preview", *map(str, arguments)])


@pytest.fixture
def stop_when(monkeypatch):
    """Ends the recording as Ctrl-C does, after the first frame with which a condition holds."""

    def arrange(condition):
        frames = camera.Camera.frames

        def watched(self):
            for frame in frames(self):
                yield frame
                if condition(self):
                    self.stop()

        monkeypatch.setattr(camera.Camera, "frames", watched)

    return arrange


def test_a_stream_that_stalls_for_good_leaves_what_came(tmp_path, capsys):
    with camera_server(sends(SECOND, then_stalls=True), refuses(503)) as host:
        status = live(f"http://{host}/", tmp_path, "--timeout", 1, "--seconds", 1.5)
    (folder,) = tmp_path.iterdir()
    summary = read_summary(folder)
    assert (status, summary["complete"]) == (3, False)
    assert summary["outages"][-1]["end"] is None
    assert f"http://{host}: stalled (no frame for 1 s); trying again" in capsys.readouterr().err
    assert len(read_video(folder / "raw.mp4")[0]) == summary["frames"] >= 12


def test_a_stalled_stream_is_retried_and_the_gap_keeps_its_length(tmp_path, stop_when, capsys):
    stop_when(lambda camera: any(o.end and o.end - o.start > 1 for o in camera.outages))
    with camera_server(sends(SECOND, then_stalls=True), refuses(503), sends(SECOND)) as host:
        live(f"http://{host}/", tmp_path, "--timeout", 1)
    (folder,) = tmp_path.iterdir()
    longest = max(o["end"] - o["start"] for o in read_summary(folder)["outages"] if o["end"])
    gaps = np.diff(read_video(folder / "mask.mp4")[1])
    assert gaps.max() == pytest.approx(longest, abs=0.01)
    assert np.median(gaps) == pytest.approx(0.05)
    assert "is back after" in capsys.readouterr().err


def test_a_stream_that_comes_back_in_another_size_is_learnt_anew(tmp_path, stop_when):
    stop_when(lambda camera: camera.resizes)
    smaller = transport_stream(255 - FRAMES[:, ::2, ::2])
    with camera_server(sends(SECOND), sends(smaller, then_stalls=True)) as host:
        assert live(f"http://{host}/", tmp_path, "--timeout", 60) == 0
    (folder,) = tmp_path.iterdir()
    summary, (masks, times, _) = read_summary(folder), read_video(folder / "mask.mp4", "gray")
    assert summary["outages"][0]["cause"] == "the stream broke off"
    assert "changed size" in summary["notices"][0]
    assert masks.shape[1:] == (HEIGHT, WIDTH)
    first_back = np.abs(np.array(times) - summary["outages"][0]["end"]).argmin()
    assert not (masks[first_back] > 127).any()


def test_frames_without_stamps_are_timed_by_their_arrival():
    with camera_server(motion_jpeg(FRAMES, pause=0.15)) as host:
        link = camera.connect(parse_address(f"http://{host}/"), 60)
        with closing(camera.Camera(link, "test", timeout=60, warn=pytest.fail)) as source:
            frames = list(islice(source.frames(), 6))
    assert frames[-1].time > 5 / 25 + 0.1  # FFmpeg would make up 25 a second.
    assert np.abs(frames[0].picture.array() - FRAMES.astype(int)).mean(axis=(1, 2, 3)).min() < 5


def test_a_decoder_that_cannot_keep_up_skips_frames(monkeypatch):
    decode = network._frames_in
    monkeypatch.setattr(network, "MAX_LAG", 0.2)
    monkeypatch.setattr(network, "_frames_in", lambda *what: time.sleep(0.1) or decode(*what))
    with camera_server(sends(SECOND * 3, then_stalls=True)) as host:
        link = camera.connect(parse_address(f"http://{host}/"), 60)
        with closing(link.frames()) as frames:
            used = [frame.load is not None for frame in islice(frames, 30)]
    assert used[0]
    assert any(used[used.index(False) :])  # It goes on from the next keyframe.


def test_a_file_on_a_server_is_played_once(tmp_path):
    data = save_video(tmp_path / "a.mkv", FRAMES[:5]).read_bytes()
    with camera_server(sends(data, headers={"Content-Length": len(data)})) as host:
        assert live(f"http://{host}/a.mkv", tmp_path / "out", "--timeout", 60) == 0
    assert read_summary(next(tmp_path.glob("out/*")))["frames"] == 5


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_to_its_end(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[SECOND], daemon=True).start()
    assert live(pipe, tmp_path / "out", "--timeout", 60) == 0
    times = read_video(next(tmp_path.glob("out/*/raw.mp4")))[1]
    assert times == pytest.approx(np.arange(20) / 20)


def test_the_password_reaches_the_camera_and_nothing_else(tmp_path, capfd):
    def check_login(request):
        login = request.headers.get("Authorization", "").removeprefix("Basic ")
        if base64.b64decode(login) == b"admin:hunter2#" and request.path.endswith("hunter2"):
            return sends(SECOND)(request)
        request.send_response(401)
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        request.end_headers()
        return None

    with camera_server(check_login) as host:
        live(f"http://admin:hunter2%23@{host}/hunter2?pwd=hunter2", tmp_path, "--seconds", 1.2)
    files = contents(tmp_path)
    assert read_summary(next(tmp_path.iterdir()))["input"] == f"http://{host}"
    assert "hunter2" not in repr((files, capfd.readouterr()))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (refuses(401), "the login was refused"),
        (refuses(404), "no stream at that path"),
        (sends(b"<html>" * 99), "not a web page"),
        (sends(b"", then_stalls=True), "no video within 1 s"),
    ],
)
def test_a_stream_that_gives_no_video_says_why(tmp_path, capfd, answer, message):
    with camera_server(answer) as host:
        timeout = 0.5 if "within" in message else 60
        assert live(f"http://admin:hunter2@{host}/", tmp_path / "out", "--timeout", timeout) == 1
    printed = capfd.readouterr().err
    assert message in printed
    assert "hunter2" not in printed
    assert not (tmp_path / "out").exists()


def test_a_camera_that_is_off_says_so(tmp_path, capfd):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert live(f"rtsp://admin:hunter2@{host}/", tmp_path) == 1
    assert f"rtsp://{host}: cannot connect" in capfd.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://admin:hunter2@camera.invalid:554/stream",
        "RTSP://admin:x@hunter2@camera.invalid/",
        "rtsp://admin:x@hunter2/x@camera.invalid/",
        "rtsp://admin:2222#hunter2@camera.invalid/",
        "rtsp://admin:hunter2/x@camera.invalid/",
        "rtsp://admin:hunter2",
        "rtsp://camera.invalid/user=admin&password=hunter2&channel=1",
        "http://camera.invalid?pwd=x@hunter2",
        "rtmp://camera.invalid/live/hunter2",
        "rstp://admin:hunter2@camera.invalid/",
        "rtsp:/admin:hunter2@camera.invalid/",
        "admin:hunter2@camera.invalid",
        "camera.invalid/video?pwd=hunter2",
    ],
)
def test_no_part_of_a_password_is_shown_however_the_address_is_typed(text):
    try:
        shown = repr(parse_address(text))
    except InputError as error:
        shown = str(error)
    assert "hunter2" not in shown
    assert "2222" not in shown


def test_wrong_usage_does_not_quote_a_password(capsys):
    with pytest.raises(SystemExit):
        main(["live", "--seconds", "rtsp://admin:hunter2@camera.invalid/"])
    assert capsys.readouterr().err.endswith("not 'rtsp://camera.invalid\n")


@pytest.mark.parametrize("command", ["run", "compare"])
def test_other_commands_refuse_an_address_without_quoting_it(command, tmp_path, capsys):
    assert main([command, "rtsp://admin:hunter2@camera.invalid/", "-o", str(tmp_path)]) == 1
    printed = capsys.readouterr().err
    assert "bgsub live" in printed
    assert "hunter2" not in printed
