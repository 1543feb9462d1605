"""bgsub compare: its figures, its files and what it refuses."""

import json
import shutil

import cv2
import numpy as np
import pytest
from helpers import contents, read_frames, read_video, save_truth, save_video
from planted import crossing, film, paint
from square import HEIGHT, SIDE, WIDTH, scene

import bgsub
from bgsub.cli import main
from bgsub.engine.settings import METHODS
from bgsub.jobs.comparison import clip as limits
from bgsub.jobs.comparison.clip import best_start, frames_that_fit, scale_that_fits

COUNTS = "true_positives", "false_positives", "false_negatives", "true_negatives"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """A video with its truth, and all methods compared on it."""
    home = tmp_path_factory.mktemp("clip")
    frames, masks = scene()
    video, truth = save_video(home / "clip.mp4", frames), save_truth(home / "truth", masks)
    result = bgsub.compare(video, home, truth=truth, methods="rpca,pcp,pca,median,mog2")
    return video, truth, result


def test_robust_methods_find_the_square_and_pca_absorbs_it(clip):
    facts = clip[2].summary
    f = {name: entry["f_measure"] for name, entry in facts["methods"].items()}
    assert min(f["rpca"], f["pcp"], f["median"]) > 0.8
    assert f["rpca"] > f["pca"]
    assert facts["verdict"].startswith("RPCA finds what moves more accurately than PCA")
    assert f"{f['rpca']:.2f} against {f['pca']:.2f}" in facts["verdict"]
    assert facts["methods"]["rpca"]["foreground_share"] == pytest.approx(
        SIDE**2 / (WIDTH * HEIGHT), rel=0.3
    )
    assert json.loads((clip[2].folder / "comparison.json").read_text()) == facts


def test_the_best_rank_is_the_best_of_those_tried(clip):
    methods = clip[2].summary["methods"]
    by_rank, best = dict(methods["pca"]["f_measure_by_rank"]), methods["pca"]["best_rank"]
    shown = methods.get("pca_best", methods["pca"])
    assert shown["rank"] == best
    assert shown["f_measure"] == pytest.approx(max(by_rank.values()), abs=0.01)


def test_curves_pass_through_the_default_and_gain_recall(clip):
    for entry in clip[2].summary["methods"].values():
        curve = {point["sensitivity"]: point for point in entry["curve"]}
        assert curve[1]["f_measure"] == entry["f_measure"]
        assert curve[2]["recall"] >= curve[min(curve)]["recall"]


@pytest.mark.parametrize("method", METHODS)
def test_each_row_has_the_masks_of_a_run(method, clip, tmp_path):
    video, truth, result = clip
    alone = bgsub.score(bgsub.run(video, tmp_path, method=method, write="masks").folder, truth)
    row = result.summary["methods"][method]
    assert [row[name] for name in COUNTS] == [getattr(alone, name) for name in COUNTS]


def test_rank_and_lam_reach_their_methods_as_in_a_run(clip, tmp_path):
    video, truth, usual = clip
    result = bgsub.compare(video, tmp_path, truth=truth, methods="pca,pcp", rank=0, lam=0.02)
    rows, before = result.summary["methods"], usual.summary["methods"]
    assert (rows["pca"]["rank"], rows["pcp"]["lam"]) == (0, 0.02)
    assert rows["pca"]["f_measure"] == dict(before["pca"]["f_measure_by_rank"])[0]
    exact = bgsub.pcp(read_frames(video, gray=True).reshape(30, -1).T, lam=before["pcp"]["lam"])
    assert before["pcp"]["objectives"][-1] == pytest.approx(exact.objectives[-1])
    assert rows["pcp"]["nonzero_share"] < before["pcp"]["nonzero_share"]
    for method, option in ("pca", "--rank=0"), ("pcp", "--lam=0.02"):
        output = tmp_path / method
        command = ["run", str(video), "-o", str(output), "--write=masks", "--method", method]
        assert main([*command, option]) == 0
        assert bgsub.score(output / "clip", truth).f_measure == rows[method]["f_measure"]
        assert main(command) == 1  # Other settings.


def test_rank_limits_the_directions_of_rpca(tmp_path):
    wave = np.sin(np.arange(30))[:, None, None] * np.sin(np.arange(WIDTH) / 20)
    frames = (scene(30, [])[0][..., 0] + 15 * wave).astype(np.uint8)
    found = (bgsub.compare(frames, tmp_path / str(r), methods="rpca", rank=r) for r in (0, 9))
    assert [each.summary["methods"]["rpca"]["rank"] for each in found] == [0, 1]


@pytest.mark.parametrize(
    ("method", "option", "cause"),
    [
        ("median", {"rank": 2}, "--rank is for the method pca or rpca, not median"),
        ("rpca", {"lam": 0.1}, "--lam is for the method pcp, not rpca"),
        ("pca", {"rank": 1.5}, "rank must be a whole number"),
        ("pcp", {"lam": 0}, "lam must be a number above 0"),
        ("pca", {"rank": 6}, "at most 5 directions in these 6 frames"),
    ],
)
def test_a_rank_or_lam_that_cannot_apply_is_refused(method, option, cause, tmp_path):
    frames = scene(6)[0]
    with pytest.raises(bgsub.BgsubError, match=cause):
        bgsub.compare(frames, tmp_path, methods=method, **option)
    with pytest.raises(bgsub.BgsubError, match=cause):
        list(bgsub.separate(frames, method, **option))


def test_peak_f_is_of_all_scored_frames_and_never_below_f(clip, tmp_path, monkeypatch):
    video, truth, whole = clip
    monkeypatch.setattr("bgsub.jobs.comparison.trial.SWEEP_FRAMES", 7)
    methods = bgsub.compare(video, tmp_path, truth=truth, methods="pca,median").summary["methods"]
    assert all(entry["peak_f_measure"] >= entry["f_measure"] for entry in methods.values())
    on_all = [point["f_measure"] for point in whole.summary["methods"]["pca"]["curve"]]
    assert methods["pca"]["peak_f_measure"] in set(on_all) - {methods["pca"]["f_measure"]}


def test_gray_withholds_colour_from_rpca(tmp_path):
    masks = crossing(30)
    frames = film(paint(np.full((3,), 120), masks, (190, 85, 120)))  # As bright as its background.
    truth = save_truth(tmp_path / "truth", masks)
    scores = [
        bgsub.compare(frames, tmp_path, truth=truth, methods="rpca", gray=gray, overwrite=True)
        for gray in (False, True)
    ]
    assert [round(each.summary["methods"]["rpca"]["f_measure"]) for each in scores] == [1, 0]


def test_the_knee_of_pca_is_shown(clip):
    video, _, result = clip
    entry = result.summary["methods"]["pca"]
    knee = bgsub.pca(read_frames(video, gray=True).reshape(30, -1).T).rank
    assert (entry["rank"], entry["knee"]) == (3, knee)
    assert f"knee: {knee}" in (result.folder / "report.html").read_text(encoding="utf-8")


def test_the_video_has_a_row_for_each_method_with_its_mask_last(clip):
    methods = clip[2].summary["methods"]
    images, times, _ = read_video(clip[2].folder / "comparison.mp4", "gray")
    assert times == pytest.approx(np.arange(30) / 10)
    for row, entry in zip(np.split(images, len(methods), axis=1), methods.values(), strict=True):
        masks = np.split(row, 4, axis=2)[3] > 127
        masks[:, : row.shape[1] // 8] = False  # The label.
        assert masks.mean() == pytest.approx(entry["foreground_share"], abs=0.003)


def test_without_truth_no_method_is_called_right(clip, tmp_path, capsys):
    assert main(["compare", str(clip[0]), "-o", str(tmp_path)]) == 0
    record = (tmp_path / "clip/comparison.json").read_text()
    assert list(json.loads(record)["methods"]) == ["rpca", "pcp", "pca"]
    for text in record, (tmp_path / "clip/report.html").read_text(), capsys.readouterr().out:
        assert "overlap" in text
        for word in "precision", "recall", "f_measure", "f-measure", "accura", "better":
            assert word not in text.lower()


def test_a_reduction_applies_to_the_truth_and_keeps_the_scored_frames(tmp_path, monkeypatch):
    frames, masks = scene(60)
    truth = save_truth(tmp_path / "truth", masks, range(40, 52))
    monkeypatch.setattr(limits, "FEWEST_PIXELS", WIDTH * HEIGHT / 4)
    monkeypatch.setattr(limits, "ENTRIES_WITH_PCP", 25 * WIDTH * HEIGHT / 4)
    result = bgsub.compare(frames, tmp_path, truth=truth, methods=["pcp", "median"])
    facts = result.summary
    assert (facts["width"], facts["first_frame"], facts["last_frame"]) == (WIDTH / 2, 27, 51)
    for entry in facts["methods"].values():
        assert entry["true_positives"] + entry["false_negatives"] == 12 * SIDE**2 / 4
    assert facts["methods"]["median"]["f_measure"] > 0.8
    note = "every method got only frames 27 to 51, at 64×48 instead of 128×96"
    assert note in (result.folder / "report.html").read_text(encoding="utf-8")


def test_what_the_user_chose_is_kept_and_is_no_reduction(clip, tmp_path):
    facts = bgsub.compare(clip[0], tmp_path, methods="median", scale=0.5, start=1.0, end=25).summary
    assert (facts["width"], facts["first_frame"], facts["frames"]) == (WIDTH / 2, 10, 15)
    assert not facts["shrunk"]
    assert not facts["shortened"]


def test_the_end_is_kept_where_the_rate_varies(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FRAMES", 10)  # The mean rate puts twice as many before the end.
    video = save_video(tmp_path / "a.mp4", scene(40)[0], np.cumsum([0] + [1] * 9 + [0.02] * 30))
    facts = bgsub.compare(video, tmp_path, methods="median", end=5.0).summary
    assert (facts["last_frame"], facts["shortened"]) == (4, False)


@pytest.mark.parametrize("pcp", [True, False])
def test_any_footage_is_reduced_to_the_limits_and_no_further(pcp):
    rng = np.random.default_rng(0)
    for pixels, count in np.exp(rng.uniform((5, 1), (17, 13), (300, 2))).astype(int):
        scale = scale_that_fits(pixels, count, pcp=pcp)
        size = pixels * scale**2
        length = frames_that_fit(size, pcp=pcp)
        assert size * length <= (limits.ENTRIES_WITH_PCP if pcp else limits.ENTRIES)
        assert not pcp or size * length * (length + limits.PCP_OVERHEAD) <= limits.PCP_WORK
        assert size >= min(pixels, limits.FEWEST_PIXELS)
        assert scale == 1 or frames_that_fit(pixels, pcp=pcp) < count


def test_the_span_is_the_earliest_with_the_most_scored_frames():
    rng = np.random.default_rng(0)
    for _ in range(100):
        scored, length = sorted(rng.choice(70, rng.integers(12), False)), rng.integers(2, 60)
        held = [sum(s <= i < min(s + length, 60) for i in scored) for s in range(5, 60)]
        assert best_start(range(5, 60), length, scored) == 5 + np.argmax(held)


@pytest.mark.parametrize(
    "frames",
    [
        np.full((5, 9, 7), 80, np.uint8),
        scene(2)[0][:, :95, :127],
        scene(6)[0][..., 0] * np.uint16(4) + np.uint16(9000),
    ],
    ids=["tiny and still", "two odd frames", "16 bits"],
)
def test_unusual_footage_gives_finite_figures(frames, tmp_path):
    result = bgsub.compare(frames, tmp_path, methods="pcp,pca,median,mog2")
    json.dumps(result.summary, allow_nan=False)
    assert "nan" not in (result.folder / "report.html").read_text(encoding="utf-8")
    assert len(read_video(result.folder / "comparison.mp4")[0]) == len(frames)


def test_the_report_tells_of_a_cut(tmp_path):
    frames = scene(40)[0]
    frames[20:] = frames[20:, ::-1, ::-1]
    page = bgsub.compare(frames, tmp_path, methods="rpca").folder / "report.html"
    assert "RPCA found that the view changes" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("order", [("run", "compare"), ("compare", "run")])
def test_run_and_compare_share_a_folder_and_replace_only_their_own(order, clip, tmp_path, capsys):
    def command(name, *more):
        methods = ["--methods", "median"] if name == "compare" else []
        return main([name, str(clip[0]), "-o", str(tmp_path), "-q", *methods, *more])

    assert command(order[0]) == 0
    first = contents(tmp_path)
    assert command(order[1]) == command(order[1], "--overwrite") == 0
    both = contents(tmp_path)
    assert first.items() < both.items()
    assert command("compare") == command("run") == 0
    assert command("compare", "--end", "20") == 1
    assert "other settings (end); replace it with --overwrite" in capsys.readouterr().err
    assert contents(tmp_path) == both


def test_the_same_comparison_is_up_to_date_until_a_file_or_the_truth_changes(tmp_path, capsys):
    frames, masks = scene(12)
    video, truth = save_video(tmp_path / "a.mp4", frames), save_truth(tmp_path / "truth", masks)
    command = ["compare", str(video), "-o", str(tmp_path), "--truth", str(truth), "--methods=pca"]
    assert main(command) == 0
    before = contents(tmp_path)
    assert main(command) == 0
    assert capsys.readouterr().out.count("is up to date") == 1
    assert contents(tmp_path) == before

    (tmp_path / "a/report/pca.mp4").unlink()
    assert main(command) == 0
    assert contents(tmp_path).keys() == before.keys()
    (truth / "temporalROI.txt").write_text("3 9")
    assert main(command) == 1
    assert "other settings (truth)" in capsys.readouterr().err


def test_overwriting_drops_stale_files_and_keeps_the_users(clip, tmp_path):
    folder = shutil.copytree(clip[2].folder, tmp_path / "clip")
    (folder / "report/notes.txt").write_text("mine")
    facts = bgsub.compare(clip[0], tmp_path, methods="median", overwrite=True).summary
    assert "report/pcp.mp4" not in facts["files"]
    assert {*contents(folder), "report/"} == {
        *facts["files"],
        "comparison.json",
        "report/notes.txt",
    }


@pytest.mark.parametrize("name", ["report.html", "comparison.json"])
def test_a_users_file_is_never_replaced(name, clip, tmp_path):
    (tmp_path / "clip").mkdir()
    (tmp_path / "clip" / name).write_text("mine")
    with pytest.raises(bgsub.BgsubError, match="in the way"):
        bgsub.compare(clip[0], tmp_path, overwrite=True)
    assert contents(tmp_path) == {f"clip/{name}": b"mine"}


def test_an_interruption_leaves_the_earlier_result(clip, tmp_path):
    class Impatient:
        def progress(self, stage, done, total):
            if stage == "writing" and done == 5:
                raise KeyboardInterrupt

    shutil.copytree(clip[2].folder, tmp_path / "clip")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        bgsub.compare(clip[0], tmp_path, methods="median", overwrite=True, observer=Impatient())
    assert contents(tmp_path) == before


def test_damaged_footage_is_compared_as_far_as_it_goes(tmp_path):
    path = tmp_path / "cut.npy"
    np.save(path, scene(10)[0])
    path.write_bytes(path.read_bytes()[: -3 * WIDTH * HEIGHT * 3])
    assert main(["compare", str(path), "-o", str(tmp_path), "--methods", "median"]) == 3
    assert json.loads((tmp_path / "cut/comparison.json").read_text())["frames"] == 7
    assert "The input is damaged" in (tmp_path / "cut/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("masks", "options", "cause"),
    [
        (scene()[1][:, ::2, ::2], {}, "the truth is 64×48"),
        (scene(40)[1], {}, "has 30 frames, but the truth is for footage of 40"),
        (scene(10)[1], {"start": 20}, "frames 20 to 29 have no truth"),
    ],
)
def test_truth_that_does_not_fit_is_refused(masks, options, cause, clip, tmp_path):
    truth = save_truth(tmp_path / "truth", masks)
    with pytest.raises(bgsub.BgsubError, match=cause):
        bgsub.compare(clip[0], tmp_path, truth=truth, **options)
    assert not (tmp_path / "clip").exists()


def test_images_that_start_late_pair_with_truth_only_inside_their_scene(tmp_path):
    frames, masks = scene(20)
    for folder in tmp_path / "scene/input", tmp_path / "loose":
        folder.mkdir(parents=True)
        for index in range(5, 20):
            cv2.imwrite(str(folder / f"in{index + 1:06}.png"), frames[index])
    inside = save_truth(tmp_path / "scene/groundtruth", masks, range(5, 12))
    paired = bgsub.compare(tmp_path / "scene/input", tmp_path, truth=inside, methods="median")
    assert paired.summary["methods"]["median"]["f_measure"] > 0.8
    assert "<h1>scene/input</h1>" in (paired.folder / "report.html").read_text(encoding="utf-8")
    apart = save_truth(tmp_path / "truth", masks, range(5, 12))
    with pytest.raises(bgsub.BgsubError, match="cannot be paired"):
        bgsub.compare(tmp_path / "loose", tmp_path / "out", truth=apart)


def test_an_unknown_method_is_wrong_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "clip.mp4", "--methods", "rpca,knn"])
    assert "unknown method 'knn'; choose from rpca," in capsys.readouterr().err
