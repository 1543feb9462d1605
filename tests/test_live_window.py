"""The live window on a virtual screen, worked by real key presses."""

import importlib.util
import os
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from helpers import read_summary, save_video, start_bgsub, wait_for
from PIL import ImageGrab

GREEN, RED, AMBER = (40, 160, 40), (220, 30, 30), (255, 193, 77)


@pytest.fixture
def display():
    if not all(
        [shutil.which("Xvfb"), shutil.which("xdotool"), importlib.util.find_spec("_tkinter")]
    ):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs Debian's xvfb and xdotool, and a Python with Tk")
    command = "Xvfb -displayfd 1 -screen 0 1280x800x24 -nolisten tcp -noreset".split()  # noqa: SIM905
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def test_the_window_shows_three_panels_and_obeys_its_keys(display, tmp_path):
    frames = np.full((600, 48, 64, 3), GREEN, np.uint8)
    frames[3:, 12:36, 20:44] = RED
    environment = os.environ | {"DISPLAY": display}

    def xdotool(*words):
        subprocess.run(["xdotool", *words], env=environment, check=True, timeout=120)

    def columns_with(colour):
        """Which thirds of the window have a large patch of this colour."""
        screen = np.array(ImageGrab.grab(xdisplay=display), int)[:, :1008]
        matches = np.abs(screen - colour).max(axis=2) < 20
        return [part.sum() > 5000 for part in np.split(matches, 3, axis=1)]

    def banner():
        """The height of the amber label that guides the user."""
        screen = np.array(ImageGrab.grab(xdisplay=display))
        return (screen == AMBER).all(axis=2).any(axis=1).sum()

    clip, output = save_video(tmp_path / "a.mp4", frames, np.arange(600) / 5), tmp_path / "out"
    with start_bgsub("live", clip, "-o", output, env=environment) as process:
        try:
            wait_for(lambda: columns_with((255, 255, 255)) == [False, False, True])
            assert columns_with(RED) == [True, False, False]
            assert columns_with(GREEN) == [True, True, False]
            xdotool("mousemove", "100", "100", "key", "s", "plus", "plus", "minus", "r")
            wait_for(lambda: columns_with(RED) == [True, True, False])
            xdotool("key", "e")
            wait_for(lambda: banner() > 45)  # The offer before it is smaller.
            xdotool("key", "q")
            messages = process.communicate(timeout=120)[1]
        finally:
            process.kill()

    assert (process.returncode, "Traceback" in messages) == (0, False)
    (folder,) = output.iterdir()
    summary = read_summary(folder)
    assert summary["frames"] + summary["dropped"] < 600
    assert [a["sensitivity"] for a in summary["adjustments"] if "sensitivity" in a][-1] == 1.25
    assert sum("relearn" in each for each in summary["adjustments"]) == 2
    mask = cv2.imread(str(folder / "snapshots/001_mask.png"), cv2.IMREAD_GRAYSCALE)
    assert (mask[24, 32], mask[2, 2]) == (255, 0)
    assert {"snapshots/001_input.png", "snapshots/001_background.png"} < set(summary["files"])
