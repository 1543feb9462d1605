"""How right the tracks and the events are."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

import bgsub
from measure import Setup, print_table

LEAST_IOU = 0.5
NEAR = 15  # Pixels from the reference within which an animal counts as found.
SMOOTHING = 5  # Frames that both paths are averaged over before their lengths are compared.
# The reference's id of the animal that is scored. The large spider never leaves its place.
ANIMALS = {"mouse_video": 1, "spider_video": 2}
# Footage, the region that is watched, and how many events it holds.
EVENTS = [
    ("clips/one-by-one-person-detection.mp4", [], 6),
    ("clips/car-detection.mp4", [], 3),
    ("clips/traffic_camera.mp4", ["631,532,210,127"], 3),
    ("hard/tree/input", [], 1),
]

Rows = NDArray[np.float64]


def tracking(setup: Setup) -> None:
    print_table(
        f"Walkers at the defaults, scored by py-motmetrics at an IoU of {LEAST_IOU}.",
        ["clip", "MOTA", "IDF1", "false boxes", "missed boxes", "id switches"],
        (_walkers(setup, clip) for clip in setup.chosen([setup.footage / "clips/vtest.avi"])),
    )
    clips = setup.chosen(setup.footage / f"clips/{name}.mp4" for name in ANIMALS)
    print_table(
        f"One animal under --count 1, against Tracktor's track. Both paths are averaged over "
        f"{SMOOTHING} frames for their lengths, which are in pixels.",
        ["clip", f"within {NEAR} pixels", "farthest", "length", "Tracktor's", "in our totals"],
        (_animal(setup, clip) for clip in clips),
    )


def events(setup: Setup) -> None:
    def row(name: str, regions: list[str], wanted: int) -> list[object]:
        table = _run(setup, setup.footage / name, write="events", regions=regions) / "events.csv"
        found = [f"{each['first_frame']}–{each['last_frame']}" for each in _read(table)]
        return [name, wanted, len(found), ", ".join(found)]

    print_table(
        "Events at the defaults.",
        ["footage", "true", "found", "frames"],
        (row(*case) for case in EVENTS if setup.chosen([Path(case[0])])),
    )


def _walkers(setup: Setup, clip: Path) -> list[object]:
    import motmetrics

    folder, truth = _run(setup, clip, write="tracks"), _reference(setup, clip)
    ours = _points(folder, "frame", "id", "left", "top", "width", "height")
    matches = motmetrics.MOTAccumulator(auto_id=True)
    for frame in np.union1d(truth[:, 0], ours[:, 0]):
        true, found = truth[truth[:, 0] == frame], ours[ours[:, 0] == frame]
        overlaps = motmetrics.distances.boxiou(true[:, None, 2:], found[None, :, 2:])
        matches.update(
            true[:, 1], found[:, 1], np.where(overlaps < LEAST_IOU, np.nan, 1 - overlaps)
        )
    names = ["mota", "idf1", "num_false_positives", "num_misses", "num_switches"]
    scores = motmetrics.metrics.create().compute(matches, metrics=names)
    return [clip.name, *(scores[name].item() for name in names)]


def _animal(setup: Setup, clip: Path) -> list[object]:
    folder, reference = _run(setup, clip, write="tracks", count=1), _reference(setup, clip)
    reference = reference[reference[:, 1] == ANIMALS[clip.stem]]
    theirs = reference[:, 2:4] + reference[:, 4:6] / 2
    ours = _points(folder, "x", "y")[reference[:, 0].astype(int)]
    errors = np.hypot(*(ours - theirs).T)
    (totals,) = _read(folder / "track_totals.csv")
    lengths = _length(ours), _length(theirs), float(totals["distance"])
    return [clip.name, f"{np.mean(errors <= NEAR):.2%}", *map(round, (errors.max(), *lengths))]


def _length(path: Rows) -> float:
    return np.hypot(*np.diff(uniform_filter1d(path, SMOOTHING, axis=0), axis=0).T).sum()


def _run(setup: Setup, footage: Path, **options: object) -> Path:
    return bgsub.run(footage, setup.scratch, overwrite=True, **options).folder


def _reference(setup: Setup, clip: Path) -> Rows:
    """Rows of frame, id, left, top, width and height. The file counts frames from 1."""
    rows = np.loadtxt(setup.footage / f"tracks/{clip.stem}.txt", delimiter=",", usecols=range(6))
    rows[:, 0] -= 1
    return rows


def _points(folder: Path, *columns: str) -> Rows:
    return np.array([[float(row[c]) for c in columns] for row in _read(folder / "tracks.csv")])


def _read(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
