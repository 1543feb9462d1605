"""A known green, stored in each way that video has, must come out as that green."""

import av
import cv2
import numpy as np
import pytest
from helpers import read_frames, read_video

import bgsub
from bgsub.errors import InputError
from bgsub.io.sources import open_source

GREEN = np.array([32, 192, 64])
RED_AND_BLUE_IN_LUMA = {
    1: (0.2126, 0.0722), 4: (0.3, 0.11), 6: (0.299, 0.114), 7: (0.212, 0.087), 9: (0.2627, 0.0593),
}  # fmt: skip
YCGCO = 8


def samples(rgb, matrix, full_range):
    """8-bit Y and chroma, by the formulas of ITU-T H.273."""
    r, g, b = rgb / 255
    if matrix == YCGCO:
        y, u, v = g / 2 + (r + b) / 4, g / 2 - (r + b) / 4, (r - b) / 2
    else:
        red, blue = RED_AND_BLUE_IN_LUMA[matrix]
        y = red * r + (1 - red - blue) * g + blue * b
        u, v = (b - y) / (2 - 2 * blue), (r - y) / (2 - 2 * red)
    black, luma, chroma = (0, 255, 255) if full_range else (16, 219, 224)
    return np.round([black + luma * y, 128 + chroma * u, 128 + chroma * v])


def write(path, matrix, tags, codec="libx264", layout="yuv420p", size=(64, 48), rgb=GREEN):
    """Twelve flat frames, crossed by a white bar. ProRes gets its tags in the container only."""
    levels = samples(rgb, matrix, tags.get("color_range") == 2)
    with av.open(f"file:{path}", "w") as file:
        video = file.add_stream(codec, 5, {"preset": "ultrafast"} if codec == "libx264" else {})
        for name, value in (
            {"width": size[0], "height": size[1], "pix_fmt": layout} | tags
        ).items():
            setattr(video.codec_context, name, value)
        for index in range(12):
            pixels = np.full((*size[::-1], 3), levels, np.uint8)
            pixels[32:, 4 * index : 4 * index + 12] = 235, 128, 128
            frame = av.VideoFrame.from_ndarray(pixels, "yuv444p", channel_last=True)
            file.mux(video.encode(frame.reformat(format=layout)))
        file.mux(video.encode())
    return path


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p", "yuv420p10le"])
@pytest.mark.parametrize("color_range", [1, 2])
@pytest.mark.parametrize("matrix", [*RED_AND_BLUE_IN_LUMA, YCGCO])
def test_every_matrix_and_range(tmp_path, matrix, color_range, layout):
    tags = {"colorspace": matrix, "color_range": color_range}
    path = write(tmp_path / "a.mp4", matrix, tags, layout=layout)
    deep = "10" in layout
    assert read_frames(path)[0, 8, 8] / (257 if deep else 1) == pytest.approx(GREEN, abs=3)
    assert open_source(path).info.white == (65535 if deep else None)


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("a.mov", "prores", "yuv422p10le"),
        ("a.mkv", "ffv1", "yuv420p"),
        ("a.mp4", "mpeg4", "yuv420p"),
    ],
)
def test_tags_that_only_the_container_has(tmp_path, name, codec, layout):
    tags = {"colorspace": 1, "color_primaries": 1, "color_trc": 1}
    path = write(tmp_path / name, 1, tags, codec, layout)
    if codec == "prores":
        data = bytearray(path.read_bytes())
        for start in (i for i in range(len(data)) if data[i : i + 4] == b"icpf"):
            data[start + 18 : start + 21] = 2, 2, 2
        path.write_bytes(data)
    shown = read_frames(path)[:, 8, 8] / (257 if "10" in layout else 1)
    assert np.abs(shown - GREEN).max() < 4


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p"])
@pytest.mark.parametrize(("size", "matrix"), [((720, 576), 6), ((1280, 536), 1), ((720, 1280), 1)])
def test_untagged_video_is_taken_as_players_take_it(tmp_path, size, matrix, layout):
    path = write(tmp_path / "a.mp4", matrix, {}, layout=layout, size=size)
    assert read_frames(path, end=2)[0, 8, 8] == pytest.approx(GREEN, abs=3)


def test_display_p3_is_not_dulled(tmp_path):
    to_p3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
    muted = np.array([80, 192, 96])
    stored = 255 * (to_p3 @ (muted / 255) ** 2.4) ** (1 / 2.4)
    path = write(tmp_path / "a.mp4", 1, {"colorspace": 1, "color_primaries": 12}, rgb=stored)
    assert read_frames(path)[0, 8, 8] / 257 == pytest.approx(muted, abs=5)


def test_a_matrix_that_cannot_be_converted_is_named(tmp_path):
    with pytest.raises(InputError, match="does not read ICtCp"):
        open_source(write(tmp_path / "a.mp4", 1, {"colorspace": 14}))


@pytest.mark.parametrize(
    ("matrix", "tags"),
    [
        (1, {"colorspace": 1, "color_range": 2}),
        (6, {"colorspace": 6, "color_primaries": 6, "color_trc": 13}),
        (YCGCO, {"colorspace": YCGCO}),
    ],
)
def test_every_output_looks_like_its_input(tmp_path, matrix, tags):
    path = write(tmp_path / "a.mp4", matrix, tags)
    folder = bgsub.run(path, tmp_path, write="background,overlay,cutout,clips,plate").folder
    for name in ("background.mp4", "overlay.mp4", "clips/001.mp4"):
        assert read_video(folder / name)[0][5, 8, 8] == pytest.approx(GREEN, abs=4)
        with av.open(folder / name) as file:
            codec = file.streams.video[0].codec_context
            assert codec.color_primaries == tags.get("color_primaries", 1)
            assert codec.color_trc == tags.get("color_trc", 1)
    for name in ("plate.png", "clips/001.jpg"):
        assert cv2.imread(folder / name)[8, 8, ::-1] == pytest.approx(GREEN, abs=4)
