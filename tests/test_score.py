import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import bgsub
from bgsub.analysis.scores import Counts, count
from bgsub.cli import main
from bgsub.io.truth import Truth

FRAMES, SHAPE = 12, (33, 81)
SAMPLES = Path(__file__).parents[1] / "sample_videos"


def square(index, down=0):
    """A 12×12 square that moves 4 pixels a frame, so that pairing one frame off shows."""
    image = np.zeros(SHAPE, np.uint8)
    image[4 + down : 16 + down, 4 * index : 4 * index + 12] = 255
    return image


TRUTH = [square(index) for index in range(FRAMES)]
MASKS = [square(index, down=3) for index in range(FRAMES)]  # Precision and recall are 0.75.


def save(folder, images, name="{:06}.png", first=1, only=range(FRAMES)):
    folder.mkdir(parents=True, exist_ok=True)
    for index in only:
        image = images[index]
        image = image if isinstance(image, Image.Image) else Image.fromarray(image)
        image.save(folder / name.format(index + first))
    return folder


def film(path, images):
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", 25, {"qp": "18"})
        stream.codec_context.width, stream.codec_context.height = 82, 34
        for image in images:
            padded = np.pad(image, ((0, 1), (0, 1)), "edge")
            video.mux(stream.encode(av.VideoFrame.from_ndarray(padded, "gray")))
        video.mux(stream.encode())
    return path


def paletted(mask, colours):
    image = Image.fromarray(mask // 255)
    image.putpalette(colours)
    return image


def shadowed(mask):
    marked = mask.copy()
    marked[22:] = 127
    return marked


@pytest.fixture
def scene(tmp_path):
    return save(tmp_path / "scene" / "groundtruth", TRUTH, "gt{:06}.png").parent


@pytest.fixture
def masks(tmp_path):
    return save(tmp_path / "mine", MASKS)


def test_shadow_is_background_and_unknown_is_not_scored():
    labels = np.uint8([[255, 255, 255, 0, 50, 50, 85, 170, 0]])
    counts = count(np.uint8([[255, 255, 0, 255, 255, 0, 255, 255, 0]]), labels)
    assert counts == Counts(2, 2, 1, 2)
    assert (counts.precision, counts.recall) == (2 / 4, 2 / 3)
    assert (counts.f_measure, counts.iou) == (4 / 7, 2 / 5)
    assert counts + counts == Counts(4, 4, 2, 4)
    assert Counts().f_measure == 0


FORMS = {
    "0 and 1": lambda m: m // 255,
    "1 bit": lambda m: m > 0,
    "16 bits": lambda m: m.astype(np.uint16) * 257,
    "255 in 16 bits": lambda m: m.astype(np.uint16),
    "object numbers": lambda m: m // 255 * 7,
    "rgb": lambda m: np.dstack([m] * 3),
    "rgba": lambda m: np.dstack([m] * 4),
    "dark red palette": lambda m: paletted(m, [0, 0, 0, 128, 0, 0]),
    "viridis": lambda m: paletted(m, [68, 1, 84, 253, 231, 36]),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_way_to_store_foreground_scores_the_same(form, tmp_path, scene, masks):
    expected = bgsub.score(masks, scene)
    assert (expected.f_measure, expected.frames) == (0.75, FRAMES)
    assert bgsub.score(save(tmp_path / "a", [form(m) for m in MASKS]), scene) == expected
    assert bgsub.score(masks, save(tmp_path / "b", [form(m) for m in TRUTH])) == expected


@pytest.mark.parametrize("highest", [65_536, 2**32 - 1])
def test_object_numbers_beyond_16_bits_are_all_foreground(highest, tmp_path, scene):
    numbers = np.array([*range(1, FRAMES), highest], np.uint32)
    np.save(tmp_path / "m.npy", (np.array(MASKS) > 0) * numbers[:, None, None])
    assert bgsub.score(tmp_path / "m.npy", scene).f_measure == 0.75


@pytest.mark.parametrize("form", [shadowed, np.copy])
@pytest.mark.parametrize("kind", ["png", "jpg", "mp4"])
def test_shadows_compression_and_padding_keep_the_score(form, kind, tmp_path, scene):
    images = [form(mask) for mask in MASKS]
    if kind == "mp4":
        path = film(tmp_path / "m.mp4", images)
    else:
        path = save(tmp_path / "m", images, "{}." + kind)
    # x264 dims a few edge pixels by a quarter, which the cut above the shadows loses.
    slack = 0.01 if (kind, form) == ("mp4", shadowed) else 0
    assert bgsub.score(path, scene).f_measure == pytest.approx(0.75, abs=slack)


def test_noise_in_an_empty_frame_is_not_a_mask_of_ones(tmp_path, scene):
    images = [np.ones(SHAPE, np.uint8), *MASKS[1:]]
    assert bgsub.score(save(tmp_path / "m", images), scene).precision == 0.75


@pytest.mark.parametrize("masks_from", [0, 1, "video"])
@pytest.mark.parametrize("truth_from", [0, 1])
@pytest.mark.parametrize("only", [range(FRAMES), range(4, 9), [2, 7]], ids=str)
def test_numbering_from_0_or_1(masks_from, truth_from, only, tmp_path):
    truth = save(tmp_path / "scene" / "groundtruth", TRUTH, "cam2_{}_v1.png", truth_from, only)
    if len(only) < FRAMES:
        (truth.parent / "temporalROI.txt").write_text(f"{only[0] + 1} {only[-1] + 1}")
    if masks_from == "video":
        path = film(tmp_path / "m.mp4", MASKS)
    else:
        path = save(tmp_path / "m", MASKS, first=masks_from)
    found = bgsub.score(path, truth)
    assert (found.f_measure, found.frames) == (0.75, len(only))


def test_the_input_folder_settles_the_numbering(tmp_path, masks):
    scene = tmp_path / "cut"
    save(scene / "input", TRUTH, "in{}.png", first=470)
    save(scene / "groundtruth", TRUTH, "gt{}.png", first=470, only=[3, 8])
    assert list(Truth(scene)) == [3, 8]
    assert bgsub.score(masks, scene).f_measure == 0.75
    assert bgsub.score(save(tmp_path / "named", MASKS, first=470), scene).f_measure == 0.75
    with pytest.raises(bgsub.BgsubError, match="11 frames, but the scene's input has 12"):
        bgsub.score(film(tmp_path / "short.mp4", MASKS[1:]), scene)


@pytest.mark.parametrize("text", ["3 7", "\ufeff3\t7\r\n", "3\n7\n\n", " 3, 7"])
def test_regions_of_interest_in_time_and_space(text, scene, masks):
    (scene / "temporalROI.txt").write_text(text, encoding="utf-8")
    region = np.zeros(SHAPE, bool)
    region[7:] = True
    Image.fromarray(region).save(scene / "ROI.bmp")
    for truth in scene, scene / "groundtruth":
        found = bgsub.score(masks, truth)
        assert (found.frames, found.precision, found.recall) == (5, 0.75, 1)


@pytest.mark.parametrize("text", ["3", "7 3", "3 7 9", "3.5 7", "40 50"])
def test_a_bad_temporal_roi_is_refused(text, scene, masks):
    (scene / "temporalROI.txt").write_text(text)
    with pytest.raises(bgsub.BgsubError, match=r"temporalROI\.txt"):
        bgsub.score(masks, scene)


def test_doubt_is_refused_with_its_cause(tmp_path, scene, masks):
    sparse = save(tmp_path / "sparse", TRUTH, only=[4, 8])
    doubled = save(save(tmp_path / "doubled", MASKS), MASKS, "copy{}.png")
    cases = [
        (save(tmp_path / "from0", MASKS, first=0), sparse, "from 0 or from 1"),
        (film(tmp_path / "whole.mp4", MASKS), sparse, "from 0 or from 1"),
        (film(tmp_path / "short.mp4", MASKS[:9]), scene, "3 of 12 .* first gt000010"),
        (save(tmp_path / "gap", MASKS, only=[0, 1, *range(3, 12)]), scene, "first gt000003"),
        (save(tmp_path / "small", [m[::2, ::2] for m in MASKS]), scene, "41×17 where 81×33"),
        (doubled, scene, "same frame number"),
        (save(tmp_path / "two", MASKS, "{0}_{0}.png"), scene, "which number"),
        (masks, save(tmp_path / "gray", [shadowed(m) for m in TRUTH]), "value 127"),
        (tmp_path / "nothing", scene, "no such file"),
        (masks, tmp_path / "nothing", "no such folder"),
    ]
    for path, truth, cause in cases:
        with pytest.raises(bgsub.BgsubError, match=cause):
            bgsub.score(path, truth)


@pytest.mark.parametrize("write", ["mask", "masks"])
@pytest.mark.parametrize(
    "choices", [{}, {"start": 1, "end": 11}, {"start": "0.07s"}, {"scale": 0.6}], ids=str
)
def test_a_result_scores_as_its_masks_do_in_memory(write, choices, tmp_path, scene):
    clip = save(tmp_path / "clip", [mask // 2 + 60 for mask in MASKS])
    choices = {"method": "pca", **choices}
    expected = [count(s.mask, TRUTH[s.index]) for s in bgsub.separate(clip, **choices)]
    result = bgsub.run(clip, tmp_path / "results", write=write, **choices)
    shutil.rmtree(clip)  # The summary says all that is needed.
    found = bgsub.score(result.folder, scene)
    assert found.frames == len(expected)
    assert found.f_measure == sum(expected, Counts()).f_measure
    assert len(found.notes) == (len(choices) > 1)


def test_command(scene, masks, capsys):
    assert main(["score", str(masks), str(scene)]) == 0
    assert capsys.readouterr().out.split()[5:] == ["12", "0.7500", "0.7500", "0.7500", "0.6000"]
    assert main(["score", str(masks), str(scene), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [printed[key] for key in ("precision", "recall", "f_measure")] == [0.75] * 3
    assert main(["score", str(scene), str(masks)]) == 1
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize("name", ["street", "arena", "pond"])
def test_each_sample_has_truth_for_every_frame(name):
    truth = Truth(SAMPLES / name)
    with av.open(SAMPLES / f"{name}.mp4") as video:
        stream = video.streams.video[0]
        assert (list(truth), truth.size) == (
            list(range(stream.frames)),
            (480, stream.codec_context.height),
        )
    assert set(np.unique(truth[80])) == {0, 50, 170, 255}
