"""Write the sample clips and their ground truth: `python scripts/make_samples.py [NAME...]`.

The clean backgrounds are not stored. Import this file and call `backgrounds(name)` for them.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray
from synthetic.arena import arena
from synthetic.handheld import handheld
from synthetic.paint import FPS, FRAMES, HEIGHT, WIDTH, Image, Shot
from synthetic.pond import pond
from synthetic.street import street

FOLDER = Path(__file__).resolve().parents[1] / "sample_videos"
SCENES = {"street": street, "arena": arena, "pond": pond, "handheld": handheld}
# x264's rate factors: low enough that some noise survives, high enough for a small repository.
QUALITY = {"street": 21, "arena": 21, "pond": 24, "handheld": 24}
NOISE = 2.5  # The sensor's standard deviation at mid-gray, in 8-bit levels.


def shots(name: str) -> Iterator[Shot]:
    return SCENES[name](np.random.default_rng(0))


def backgrounds(name: str) -> Iterator[NDArray[np.uint8]]:
    """Each frame in RGB without its moving objects, their shadows or noise.

    Changing light, ripples and camera shake are part of the background.
    """
    return (_quantise(shot.background) for shot in shots(name))


def labels(shot: Shot) -> NDArray[np.uint8]:
    """CDnet's values: 255 object, 170 a pixel that its edge cuts, 50 cast shadow, 0 background."""
    cases = [shot.cover > 0.75, shot.cover > 0.25, shot.shadow > 0.3]
    return np.select(cases, [255, 170, 50]).astype(np.uint8)


def write(name: str, folder: Path) -> None:
    truth = folder / name / "groundtruth"
    truth.mkdir(parents=True, exist_ok=True)
    (folder / name / "temporalROI.txt").write_text(f"1 {FRAMES}\n")
    sensor = np.random.default_rng(1)
    with av.open(folder / f"{name}.mp4", "w", options={"movflags": "faststart"}) as video:
        options = {"crf": str(QUALITY[name]), "preset": "medium", "threads": "1"}
        stream = video.add_stream("libx264", FPS, options)
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        stream.codec_context.colorspace = 6  # BT.601, which PyAV converts RGB with.
        for number, shot in enumerate(shots(name), 1):
            noise = sensor.standard_normal((HEIGHT, WIDTH, 1), np.float32)
            image = shot.image + NOISE * noise * np.sqrt(0.25 + shot.image.clip(0) / 170)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(_quantise(image), "rgb24")))
            _, png = cv2.imencode(".png", labels(shot), [cv2.IMWRITE_PNG_COMPRESSION, 9])
            (truth / f"gt{number:06}.png").write_bytes(png)
        video.mux(stream.encode())


def _quantise(image: Image) -> NDArray[np.uint8]:
    return np.rint(image).clip(0, 255).astype(np.uint8)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENES))
    parser.add_argument("-o", "--output", type=Path, default=FOLDER)
    arguments = parser.parse_args()
    for name in arguments.names or SCENES:
        if name not in SCENES:
            parser.error(f"no sample is called {name}; choose from {', '.join(SCENES)}")
        write(name, arguments.output)
