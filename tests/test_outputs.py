"""Each --write output, from footage whose answer is known."""

from functools import partial

import av
import cv2
import numpy as np
import pytest
import square
import tifffile
from helpers import iou, read_table, read_video, save_video
from PIL import ExifTags, Image
from square import HEIGHT, SIDE, TOP, WIDTH

import bgsub
from bgsub.jobs.options import OUTPUTS

FRAMES, TRUTH = square.scene(40, present=range(10, 30))
TIMES = np.cumsum([0, *[0.1] * 15, *[0.3] * 5, *[0.1] * 19])
SQUARE = 20, TOP + SIDE // 2, square.left_edge(20) + SIDE // 2  # A frame, and its middle there.


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return save_video(tmp_path_factory.mktemp("clip") / "clip.mp4", FRAMES, TIMES)


@pytest.fixture(scope="module")
def folder(clip):
    return bgsub.run(clip, clip.parent, write=OUTPUTS).folder


@pytest.fixture(scope="module")
def separations(clip):
    return list(bgsub.separate(clip))


def test_every_video_has_the_timing_of_the_input(folder):
    videos = [*folder.glob("*.mp4"), folder / "cutout.mov"]
    assert len(videos) == 8
    for path in videos:
        _, times, duration = read_video(path)
        assert [*times, duration] == pytest.approx([*TIMES, TIMES[-1] + 0.1], abs=1e-3)


def test_the_mask_video_the_pngs_and_python_agree(folder, separations):
    masks = np.stack([s.mask for s in separations])
    pngs = [cv2.imread(folder / f"masks/{n:06}.png", cv2.IMREAD_UNCHANGED) for n in range(1, 41)]
    assert np.array_equal(pngs, masks)
    assert np.array_equal(read_video(folder / "mask.mp4", "gray")[0] > 127, masks > 0)
    assert iou(masks > 0, TRUTH) > 0.8


def test_each_video_shows_what_its_name_says(folder):
    background, foreground, overlay, panels = (
        read_video(folder / f"{name}.mp4")[0]
        for name in ("background", "foreground", "overlay", "side_by_side")
    )
    assert np.abs(background[20] - square.backdrop()).mean() < 3
    assert foreground[SQUARE] == pytest.approx(FRAMES[SQUARE], abs=8)
    assert foreground[20, :20].max() < 5
    is_red = overlay[..., 0] - overlay[..., 1] > 100
    assert (is_red[0].any(), is_red[20].any(), is_red[SQUARE]) == (False, True, False)
    middles = [panel[SQUARE] for panel in np.split(panels, 3, axis=2)]
    assert (
        np.abs(np.subtract(middles, [FRAMES[SQUARE], background[SQUARE], FRAMES[SQUARE]])).max() < 9
    )


def test_the_cutout_is_opaque_on_the_object_and_clear_elsewhere(folder):
    rgba = read_video(folder / "cutout.mov", "rgba")[0]
    assert rgba[SQUARE] == pytest.approx([*FRAMES[SQUARE].tolist(), 255], abs=6)
    assert iou(rgba[..., 3] > 127, TRUTH) > 0.85
    assert not rgba[:, :20, :, 3].any()


def test_events_have_true_times_and_no_padding(folder):
    (event,) = read_table(folder / "events.csv")
    assert list(event)[:5] == ["start", "end", "first_frame", "last_frame", "peak_area"]
    assert event.pop("time_of_day") == ""
    values = [float(value) for value in event.values()]
    assert values[:4] == pytest.approx([TIMES[10], TIMES[30], 10, 29], abs=1e-3)
    assert values[4] == pytest.approx(SIDE**2, rel=0.25)
    assert values[5:] == pytest.approx(cv2.boundingRect(TRUTH.any(axis=0).view(np.uint8)), abs=2)


@pytest.mark.parametrize(
    ("stated", "expected"),
    [("2024-05-10T23:59:59Z", "2024-05-11T00:00:00+00:00"), ("1970-01-01T00:00:05Z", "")],
)
def test_events_have_the_time_of_day_that_a_video_states(clip, tmp_path, stated, expected):
    with av.open(clip) as source, av.open(tmp_path / "dated.mp4", "w") as copy:
        copy.metadata["creation_time"] = stated
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            copy.mux(packet)
    folder = bgsub.run(tmp_path / "dated.mp4", tmp_path, write="events", start=5).folder
    assert [row["time_of_day"] for row in read_table(folder / "events.csv")] == [expected]


def test_events_in_photos_have_the_time_of_their_first_photo(tmp_path):
    for index, image in enumerate(FRAMES):
        tags = Image.Exif()
        tags[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"2024:05:10 21:{index:02}:00"}
        Image.fromarray(image).save(tmp_path / f"{index}.jpg", exif=tags, quality=95)
    folder = bgsub.run(tmp_path.glob("*.jpg"), tmp_path / "out", write="events").folder
    assert read_table(folder / "events.csv")[0]["time_of_day"] == "2024-05-10T21:10:00"


@pytest.mark.parametrize("scale", [1, 0.5])
def test_objects_and_the_plate_are_in_the_pixels_of_the_input(tmp_path, scale):
    folder = bgsub.run(FRAMES, tmp_path, write="objects,plate", scale=scale).folder
    rows = read_table(folder / "objects.csv")
    assert list(rows[0]) == ["frame", "time", "x", "y", "area", "left", "top", "width", "height"]
    assert [int(row["frame"]) for row in rows] == list(range(10, 30))
    for row in rows:
        centre = np.add((square.left_edge(int(row["frame"])), TOP), (SIDE - 1) / 2)
        assert (float(row["x"]), float(row["y"])) == pytest.approx(centre, abs=0.5)
        assert int(row["area"]) == pytest.approx(SIDE**2, rel=0.25)
    plate = cv2.imread(folder / "plate.png")[..., ::-1]
    assert np.abs(plate - square.backdrop()).max() < 8


def test_a_scaled_run_of_pcp_with_a_lambda_gets_its_plate(tmp_path):
    options = {"method": "pcp", "lam": 0.02, "scale": 0.25}
    folder = bgsub.run(FRAMES, tmp_path, write="plate", **options).folder
    assert np.abs(cv2.imread(folder / "plate.png")[..., ::-1] - square.backdrop()).max() < 8


def test_an_exact_plate_is_made_again_if_missing_and_kept_if_edited(tmp_path):
    run = partial(bgsub.run, FRAMES[:4].astype(np.float32), tmp_path, write="plate")
    exact = run().folder / "plate.tif"
    exact.unlink()
    assert not run().up_to_date
    exact.write_bytes(edited := exact.read_bytes() + b"retouched")
    exact.with_suffix(".png").unlink()
    with pytest.raises(bgsub.BgsubError, match="has changed since"):
        run()
    assert exact.read_bytes() == edited


def test_colour_stacks_add_up_to_the_input(folder, separations):
    with tifffile.TiffFile(folder / "foreground.tif") as file:
        assert (file.is_imagej, file.series[0].axes) == (True, "TCYX")
        total = file.asarray() + tifffile.imread(folder / "background.tif")
    assert np.array_equal(total.transpose(0, 2, 3, 1), [s.frame for s in separations])


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"), [("uint16", -16, 4090), ("float32", -1e-3, 0)]
)
def test_deep_footage_keeps_its_units_and_can_be_seen(tmp_path, dtype, gain, offset):
    frames = (FRAMES[..., 0].astype(float) * gain + offset).astype(dtype)
    folder = bgsub.run(frames, tmp_path, write="stacks,plate,background").folder
    low_rank, sparse = (tifffile.imread(folder / f"{n}.tif") for n in ("background", "foreground"))
    assert (low_rank.dtype, sparse.dtype) == (dtype, np.float32)
    assert low_rank + sparse == pytest.approx(frames, abs=abs(gain) / 1000)
    assert sparse[SQUARE] / gain > 90
    assert cv2.imread(folder / "plate.png", cv2.IMREAD_UNCHANGED).dtype == np.uint16
    plate = cv2.imread(folder / f"plate.{'png' if offset else 'tif'}", cv2.IMREAD_UNCHANGED)
    assert (plate.astype(float) - offset) / gain == pytest.approx(square.backdrop()[..., 0], abs=8)
    assert read_video(folder / "background.mp4")[0].mean() > 100


@pytest.mark.parametrize(("name", "delay"), [("a.mp4", 0), ("a.ts", 30)])
def test_clips_are_padded_and_keep_their_sound_in_step(tmp_path, name, delay):
    frames, _ = square.scene(90, present=[*range(3, 10), *range(50, 60)])
    video = save_video(tmp_path / name, frames, beep_at=5.5, delay=delay)
    clips = bgsub.run(video, tmp_path, write="clips", scale=0.5, gray=True).folder / "clips"
    assert sorted(path.name for path in clips.iterdir()) == [
        "001.jpg",
        "001.mp4",
        "002.jpg",
        "002.mp4",
    ]
    assert read_video(clips / "001.mp4")[2] == pytest.approx(2)
    images, _, duration = read_video(clips / "002.mp4")
    assert duration == pytest.approx(3)
    assert np.abs(images - frames[40:70].astype(int)).mean() < 4
    with av.open(clips / "002.mp4") as file:
        sound = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    assert np.argmax(np.abs(sound) > 0.2) / 48_000 == pytest.approx(1.5, abs=0.02)
    assert len(sound) / 48_000 == pytest.approx(3, abs=0.05)
    assert cv2.imread(clips / "002.jpg")[..., 2].max() > 200


@pytest.mark.parametrize("name", ["overnight.mkv", "daily.tif"])
def test_every_output_survives_hours_between_frames(tmp_path, name):
    if name == "daily.tif":
        times, timing = 86400 * np.arange(40), {"axes": "TYX", "finterval": 86400}
        tifffile.imwrite(tmp_path / name, FRAMES[..., 0], imagej=True, metadata=timing)
    else:
        times = np.arange(40) / 10 + 7 * 3600 * (np.arange(40) > 4)
        save_video(tmp_path / name, FRAMES, times)
    folder = bgsub.run(tmp_path / name, tmp_path, write=OUTPUTS).folder
    for path in [*folder.glob("*.mp4"), folder / "cutout.mov"]:
        assert read_video(path)[1] == pytest.approx(times, abs=1e-3)
    (event,) = read_table(folder / "events.csv")
    assert float(event["start"]) == pytest.approx(times[10])
    assert read_video(folder / "clips/001.mp4")[2] <= times[30] - times[10] + 2


def test_clips_of_a_stack_are_silent(tmp_path):
    np.save(tmp_path / "stack.npy", FRAMES)
    with av.open(
        bgsub.run(tmp_path / "stack.npy", tmp_path, write="clips").folder / "clips/001.mp4"
    ) as file:
        assert [stream.type for stream in file.streams] == ["video"]


def test_a_still_scene_gives_empty_tables(tmp_path):
    result = bgsub.run(square.scene(20, present=[])[0], tmp_path, write="events,objects,clips")
    assert (
        read_table(result.folder / "events.csv") == read_table(result.folder / "objects.csv") == []
    )
    assert not list((result.folder / "clips").iterdir())


def test_regions_cut_the_masks_after_the_least_area_is_applied(tmp_path):
    drawing = np.zeros((HEIGHT, WIDTH), np.uint8)
    drawing[: TOP + 4] = 255
    cv2.imwrite(tmp_path / "top.png", drawing)
    choices = {"regions": [tmp_path / "top.png"], "exclude": ["0,0,64,96"], "scale": 0.5}
    whole, cut = (
        np.stack([s.mask for s in bgsub.separate(FRAMES, min_area=300, **chosen)])
        for chosen in ({"scale": 0.5}, choices)
    )
    whole[:, TOP // 2 + 2 :] = whole[:, :, :32] = 0
    assert cut.any()
    assert np.array_equal(cut, whole)
    assert not any(s.mask.any() for s in bgsub.separate(FRAMES, scale=0.5, min_area=700))

    preview = cv2.imread(bgsub.run(FRAMES, tmp_path, write=[], **choices).folder / "regions.png")
    brightness = preview[..., ::-1] / FRAMES[0]
    assert brightness[[30, 80], 80].mean(axis=1) == pytest.approx([1, 0.5], abs=0.06)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"regions": ["100,0,29,10"]}, "outside the 128×96 frame"),
        ({"exclude": ["0,0,50,-1,9,9"]}, "outside the 128×96 frame"),
        ({"regions": ["0,0,9,9"], "exclude": ["0,0,20,20"]}, "no part of the frame"),
        ({"regions": ["small.png"]}, "is 8×6, but the frame is 128×96"),
        ({"regions": ["clear.png"]}, "is all white"),
        ({"regions": ["absent.png"]}, "no such file"),
    ],
)
def test_a_region_that_does_not_fit_is_an_error(tmp_path, monkeypatch, choices, message):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("clear.png", np.dstack([np.ones((96, 128, 3)), TRUTH[10]]).astype(np.uint8) * 255)
    cv2.imwrite("small.png", np.full((6, 8), 255, np.uint8))
    with pytest.raises(bgsub.BgsubError, match=message):
        bgsub.run(FRAMES, **choices)
    assert not (tmp_path / "results").exists()
