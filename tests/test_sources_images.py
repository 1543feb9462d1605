"""Image sequences, animated images and TIFF stacks."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import read_frames
from PIL import Image, ImageOps

from bgsub.errors import InputError
from bgsub.io.sources import is_image, is_video, natural_key, open_source

N, H, W = 12, 24, 32
_t, _y, _x = np.mgrid[:N, :H, :W]
CLIP = np.stack([20 + 6 * _x, 30 + 8 * _y, 15 * _t], -1).astype(np.uint8)
DEEP = (_x * 100 + _y * 7 + _t * 50).astype(np.uint16)
IMAGES = [Image.fromarray(frame) for frame in CLIP]


def save(folder, images=IMAGES, name="frame{}.png", **options):
    paths = [folder / name.format(number) for number in range(1, len(images) + 1)]
    for path, image in zip(paths, images, strict=True):
        image.save(path, **options)
    return paths


def test_names():
    names = ["a.png", "a (2).png", "B1.png", "b2.jpg", "b10.png", "b10_2.png", "b²1.png"]
    assert sorted(set(names), key=natural_key) == names
    assert [is_image(name) for name in ("a.JPG", "a.tiff", "a.gif", "png")] == [1, 1, 0, 0]
    assert [is_video(name) for name in ("a.MP4", "a.gif", "a.png", "a.m3u8")] == [1, 1, 0, 0]


def test_an_untidy_folder_and_a_glob(tmp_path):
    paths = save(tmp_path, name="kép [50%] {}.PNG")
    for stray in ("Thumbs.db", ".DS_Store", "._kép 1.png", "notes.txt"):
        (tmp_path / stray).write_text("no picture")
    (tmp_path / "old1.png").mkdir()
    IMAGES[0].save(tmp_path / "background.jpg")
    np.testing.assert_array_equal(read_frames(tmp_path), CLIP)
    np.testing.assert_array_equal(read_frames(sorted(map(str, paths))), CLIP)
    np.testing.assert_array_equal(read_frames(tmp_path.glob("kép*.PNG")), CLIP)
    assert open_source(tmp_path).paths == tuple(paths)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [(suffix, mode) for suffix, modes in {
        "png": "RGB RGBA L LA P 1", "jpg": "RGB L CMYK", "bmp": "RGB L P 1", "pnm": "RGB L 1",
        "tif": "RGB RGBA L LA P 1 CMYK", "webp": "RGB", "tga": "RGB L", "jp2": "RGB L",
    }.items() for mode in modes.split()],
)  # fmt: skip
def test_stills_look_as_they_do_in_a_viewer(tmp_path, suffix, mode):
    paths = save(tmp_path, [image.convert(mode) for image in IMAGES[:3]], "{}." + suffix)
    shown = [Image.open(path).convert("L" if mode[0] in "L1" else "RGB") for path in paths]
    frames = read_frames(tmp_path)
    assert frames.dtype == np.uint8
    np.testing.assert_allclose(frames, np.stack(shown), atol=2)


@pytest.mark.parametrize("frames", [DEEP, CLIP * np.uint16(16)], ids=["gray", "rgb"])
def test_sixteen_bit_png_keeps_its_depth(tmp_path, frames):
    for number, frame in enumerate(frames):
        (tmp_path / f"{number}.png").write_bytes(imagecodecs.png_encode(frame))
    np.testing.assert_array_equal(read_frames(tmp_path), frames, strict=True)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_exif_orientation(tmp_path, suffix, tag):
    exif = Image.Exif()
    exif[0x0112] = tag
    save(tmp_path, IMAGES[:2], "{}." + suffix, exif=exif)
    tagged = IMAGES[0].copy()
    tagged.getexif()[0x0112] = tag
    np.testing.assert_allclose(read_frames(tmp_path)[0], ImageOps.exif_transpose(tagged), atol=16)


def test_mixed_formats_and_a_gray_frame_among_colour(tmp_path):
    paths = save(tmp_path)
    IMAGES[0].convert("L").save(paths[0])
    IMAGES[3].save(paths[3].with_suffix(".bmp"))
    with pytest.raises(InputError, match=r"both frame4\.bmp and frame4\.png"):
        open_source(tmp_path)
    paths[3].unlink()
    np.testing.assert_array_equal(read_frames(tmp_path)[1:], CLIP[1:])


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (IMAGES[0].resize((16, 12)), "size changes from 32x24 to 16x12 at frame4.png"),
        (Image.fromarray(DEEP[0]), "type changes from uint8 to uint16 at frame4.png"),
    ],
)
def test_a_frame_unlike_the_others_is_named(tmp_path, odd, cause):
    odd.save(save(tmp_path)[3])
    with pytest.raises(InputError, match=cause):
        read_frames(tmp_path)
    assert len(read_frames(tmp_path, end=3)) == 3


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.9])
@pytest.mark.parametrize("lost", [0, 4])
def test_a_broken_still_is_left_out(tmp_path, capfd, suffix, kept, lost):
    path = save(tmp_path, name="{}." + suffix)[lost]
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    footage = open_source(tmp_path)
    indices = [frame.index for frame in footage.frames()]
    assert indices == [index for index in range(N) if index != lost]
    assert path.name in footage.damage
    assert "11 of 12 frames" in footage.damage
    assert next(footage.frames(4)).index == indices[0]
    assert not capfd.readouterr().err


def test_skipped_stills_are_not_opened(tmp_path):
    IMAGES[0].resize((9000, 1)).save(save(tmp_path)[3])
    assert [frame.index for frame in open_source(tmp_path).frames(4)] == [0, 4, 8]


@pytest.mark.parametrize("side", [9000, 10000, 60000])
def test_a_huge_png_is_refused_by_its_header(tmp_path, recwarn, side):
    for path in save(tmp_path, IMAGES[:2]):
        data = bytearray(path.read_bytes())
        data[16:24] = struct.pack(">II", side, side)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
        path.write_bytes(data)
    with pytest.raises(InputError, match="8K"):
        open_source(tmp_path)
    assert not recwarn


def test_one_image_is_only_a_reference(tmp_path):
    with pytest.raises(InputError, match="no images"):
        open_source(tmp_path)
    (path,) = save(tmp_path, IMAGES[:1])
    with pytest.raises(InputError, match="only one frame"):
        open_source(path)
    np.testing.assert_array_equal(read_frames(path, still_ok=True), CLIP[:1])


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_animations_keep_their_delays(tmp_path, suffix):
    path, delays = tmp_path / f"clip.{suffix}", [40] * 6 + [120] * 5 + [500]
    IMAGES[0].save(path, save_all=True, append_images=IMAGES[1:], duration=delays, lossless=True)
    footage = open_source(path)
    times = [frame.time for frame in footage.frames()]
    np.testing.assert_allclose([*times, footage.duration], np.cumsum([0, *delays]) / 1000)
    np.testing.assert_allclose(
        read_frames(path, start=3), CLIP[3:], atol=20 if suffix == "gif" else 0
    )


def page_by_page(path, frames, **options):
    with tifffile.TiffWriter(path) as tiff:
        for frame in frames:
            tiff.write(frame, **options)


def with_thumbnail(path, frames):
    page_by_page(path, frames)
    tifffile.imwrite(path, frames[0, ::4, ::4], subfiletype=1, append=True)


STACKS = {
    "plain": tifffile.imwrite,
    "pages": page_by_page,
    "thumbnail": with_thumbnail,
    "lzw": lambda path, frames: tifffile.imwrite(path, frames, compression="lzw"),
    "tiled": lambda path, frames: tifffile.imwrite(path, frames, tile=(16, 16), bigtiff=True),
    "imagej": lambda path, frames: tifffile.imwrite(path, frames, imagej=True, byteorder=">"),
    "one header": lambda path, frames: tifffile.imwrite(
        path, frames, imagej=True, truncate=True, byteorder=">"
    ),
    "ome": lambda path, frames: tifffile.imwrite(path, frames, ome=True),
}


@pytest.mark.parametrize("frames", [DEEP, DEEP.astype("f4") - 9, CLIP], ids=["u2", "f4", "rgb"])
@pytest.mark.parametrize("kind", STACKS)
def test_stacks(tmp_path, kind, frames):
    STACKS[kind](tmp_path / "stack.tif", frames)
    np.testing.assert_array_equal(read_frames(tmp_path / "stack.tif"), frames, strict=True)
    np.testing.assert_array_equal(read_frames(tmp_path / "stack.tif", start=7), frames[7:])


@pytest.mark.parametrize("kind", [kind for kind in STACKS if kind != "ome"])
def test_a_cut_stack_gives_its_whole_frames(tmp_path, capfd, kind):
    path, frames = tmp_path / "stack.tif", np.tile(DEEP, (1, 4, 4))
    STACKS[kind](path, frames)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 62 // 100])
    footage = open_source(path)
    np.testing.assert_array_equal([f.picture.array() for f in footage.frames()], frames[:7])
    assert "could be read" in footage.damage
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("order", "options"),
    [
        ((0, 3, 1, 2), {"photometric": "rgb", "planarconfig": "separate"}),
        ((0, 3, 1, 2), {"imagej": True, "metadata": {"axes": "TCYX"}}),
        ((0, 3, 1, 2), {"ome": True, "photometric": "minisblack", "metadata": {"axes": "TCYX"}}),
        ((3, 0, 1, 2), {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CTYX"}}),
    ],
)
def test_channels_become_colours(tmp_path, order, options):
    tifffile.imwrite(tmp_path / "stack.tif", CLIP.transpose(order), **options)
    np.testing.assert_array_equal(read_frames(tmp_path / "stack.tif"), CLIP)


@pytest.mark.parametrize("frames", [DEEP[:2], DEEP[:, :1, :1]])
def test_tiny_stacks_whatever_their_suffix(tmp_path, frames):
    tifffile.imwrite(tmp_path / "stack", frames)
    np.testing.assert_array_equal(read_frames(tmp_path / "stack"), frames)


def test_three_frames_saved_as_colour_planes_get_advice(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DEEP[:3], photometric="rgb", planarconfig="separate")
    with pytest.raises(InputError, match=r"only one frame.*minisblack"):
        open_source(tmp_path / "a.tif")


def test_signed_and_inverted_stacks(tmp_path):
    signed = DEEP.astype(np.int16) - 2000
    tifffile.imwrite(tmp_path / "signed.tif", signed)
    tifffile.imwrite(tmp_path / "inverted.tif", ~DEEP, photometric="miniswhite")
    np.testing.assert_array_equal(read_frames(tmp_path / "signed.tif"), signed, strict=True)
    np.testing.assert_array_equal(read_frames(tmp_path / "inverted.tif"), DEEP, strict=True)


@pytest.mark.parametrize(
    ("kind", "timing", "interval"),
    [
        ("imagej", {"finterval": 0.2}, 0.2),
        ("imagej", {"finterval": 200, "tunit": "ms"}, 0.2),
        ("imagej", {"finterval": 200, "tunit": r"\u00B5s"}, 2e-4),
        ("imagej", {"finterval": 5, "tunit": "minutes"}, 300),
        ("imagej", {"finterval": 2, "tunit": "Hrs"}, 7200),
        ("imagej", {"finterval": 5, "tunit": "frame", "fps": 7}, None),
        ("imagej", {"fps": 5}, 0.2),
        ("imagej", {}, None),
        ("ome", {"TimeIncrement": 200, "TimeIncrementUnit": "ms"}, 0.2),
        ("ome", {"TimeIncrement": 1, "TimeIncrementUnit": "d"}, 86400),
        ("ome", {"Plane": {"DeltaT": [0.0] * N}}, None),
        ("ome", {"Plane": {"DeltaT": [0.0] * 6 + [22.0] * 6}}, 2),
    ],
)
def test_a_stack_keeps_its_frame_interval(tmp_path, kind, timing, interval):
    tifffile.imwrite(tmp_path / "a.tif", DEEP, metadata={"axes": "TYX", **timing}, **{kind: True})
    footage = open_source(tmp_path / "a.tif")
    assert list(footage.frames())[1].time == pytest.approx(interval or 1 / 25)
    assert footage.info.fps_assumed == (interval is None)


def test_each_ome_plane_has_its_own_time(tmp_path):
    times = np.cumsum([0, 2, 2, 2, 60, *[2] * 7])
    planes = {"DeltaT": (1000.0 * times[:, None] + [500, 600, 700]).ravel().tolist()}
    metadata = {"axes": "TCYX", "TimeIncrement": 1, "Plane": planes | {"DeltaTUnit": ["ms"] * 36}}
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, CLIP.transpose(0, 3, 1, 2), photometric="minisblack", metadata=metadata)
    assert [frame.time for frame in open_source(path).frames()] == pytest.approx(times)
    assert [frame.index for frame in open_source(path, start="30s", end="70s").frames()] == [4, 5]


def scanimage(path, pages, software="", description="", times=None):
    with tifffile.TiffWriter(path) as tiff:
        for number, page in enumerate(pages):
            stamp = "" if times is None else f"frameTimestamps_sec = {times[number]:f}\n"
            tiff.write(page, software=software, description=stamp + description, metadata=None)
    return path


TWO_CHANNELS = CLIP[..., :2].transpose(0, 3, 1, 2).reshape(-1, H, W)
SI = "SI.hChannels.channelSave = [1;3]\nSI.hRoiManager.scanFrameRate = 30\n"


@pytest.mark.parametrize(
    "header",
    [
        {"software": SI + "SI.hScan2D.logAverageFactor = 3"},
        {
            "software": SI.replace("30", "10")
            + "SI.hStackManager.enable = false\nSI.hStackManager.numSlices = 3"
        },
        {"description": "scanimage.SI4.channelsSave = [1 2]\nscanimage.SI4.scanFrameRate = 10"},
        {"description": "state.acq.numberOfChannelsSave=2\rstate.acq.frameRate=10\r"},
    ],
)
def test_scanimage_channels_are_not_frames(tmp_path, header):
    path = scanimage(tmp_path / "a.tif", TWO_CHANNELS, **header)
    np.testing.assert_array_equal(read_frames(path), CLIP * [1, 1, 0])
    assert open_source(path).info.fps == pytest.approx(10)


def test_scanimage_pauses_are_kept_and_volumes_refused(tmp_path):
    times = np.arange(N) / 30 + 20 * (np.arange(N) > 5)
    path = scanimage(tmp_path / "a.tif", TWO_CHANNELS, SI, times=times.repeat(2))
    assert [frame.time for frame in open_source(path).frames()] == pytest.approx(times, abs=1e-5)
    scanimage(path, TWO_CHANNELS, SI + "SI.hStackManager.actualNumSlices = 3")
    with pytest.raises(InputError, match="4 frames by 3 slices by 2 channels"):
        open_source(path)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_depth_and_time_are_not_mixed_up(tmp_path, kind):
    volume = DEEP.reshape(6, 2, H, W)
    tifffile.imwrite(tmp_path / "a.tif", volume, metadata={"axes": "TZYX"}, **{kind: True})
    with pytest.raises(InputError, match="hyperstack of 6 frames by 2 slices"):
        open_source(tmp_path / "a.tif")


@pytest.mark.parametrize("kind", ["plain", "one header"])
def test_stacks_in_a_folder_are_not_taken_for_frames(tmp_path, kind):
    for name in ("1.tif", "2.tif"):
        STACKS[kind](tmp_path / name, DEEP)
    with pytest.raises(InputError, match="is a stack"):
        open_source(tmp_path)
