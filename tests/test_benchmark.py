import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

SCRIPTS = Path(__file__).parents[1] / "scripts"


def test_quality_and_robustness_on_a_planted_scene(tmp_path):
    scene = tmp_path / "scenes" / "square"
    (scene / "input").mkdir(parents=True)
    (scene / "groundtruth").mkdir()
    rng = np.random.default_rng(0)
    texture = cv2.GaussianBlur(rng.uniform(20, 120, (64, 160, 3)), (0, 0), 1.5)
    for number in range(1, 31):
        truth = np.zeros((64, 160), np.uint8)
        truth[20:44, 4 * number : 4 * number + 24] = 255
        image = np.where(truth[..., None], 230, texture) + rng.normal(0, 1, texture.shape)
        cv2.imwrite(str(scene / "input" / f"in{number:06}.png"), image.astype(np.uint8))
        cv2.imwrite(str(scene / "groundtruth" / f"gt{number:06}.png"), truth)
    (tmp_path / "peer_scores.csv").write_text("scene,weak,strong\nsquare,0.25,0.5\n")

    command = [sys.executable, SCRIPTS / "benchmark.py", tmp_path, "quality", "robustness"]
    lines = subprocess.check_output(command, text=True).splitlines()
    quality, robustness = (
        [float(cell) for cell in line.split("|")[2:-1]] for line in lines if "| square" in line
    )
    assert quality[0] > 0.9
    assert quality[3] == 0.5
    assert min(robustness) > 0.8  # Masks that were not turned back would miss the square.


def test_the_true_backgrounds_match_the_stored_clip(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from make_samples import FOLDER, SCENES, backgrounds

    from bgsub.io.sources import open_source
    from bgsub.io.truth import Truth

    for name in SCENES:
        frame = next(open_source(FOLDER / f"{name}.mp4").frames()).picture.array()
        error = cv2.absdiff(frame, next(backgrounds(name))).mean(axis=2)
        labels = Truth(FOLDER / name)[0]
        assert error[labels == 0].mean() < 5
        assert error[labels == 255].mean() > 30
