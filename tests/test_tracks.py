"""Linking, the known number of animals, totals, and the files that hold them."""

import subprocess
import sys
import tracemalloc
from itertools import permutations

import cv2
import numpy as np
import pytest
from helpers import read_table, read_video, save_video
from staged import GROUND, HEIGHT, WIDTH, draw, film, follow

import bgsub
from bgsub.analysis.blobs import Measures, find_blobs
from bgsub.analysis.contrast import body_centre
from bgsub.analysis.counting import Span, chains
from bgsub.analysis.matching import LEAST_BID, assign
from bgsub.analysis.merges import part_abreast
from bgsub.analysis.motion import Motion
from bgsub.analysis.paths import Instant, Point, Totals, bridge
from bgsub.cli import main
from bgsub.frames import Picture, Separation
from bgsub.jobs.options import Options, parse_pixel_size


def crossing(index):
    return [(10 + 4 * index, 50, 20, 30), (210 - 4 * index, 62, 20, 30)]


def huddle(index):
    inward = np.interp(index, (0, 20, 80, 100), (0, 80, 80, 0))
    return [(10 + inward, 60, 24, 16), (192 - inward, 64, 24, 16)]


@pytest.mark.parametrize(("things", "count"), [(crossing, 50), (huddle, 100)])
def test_things_that_touch_keep_their_ids_and_their_places(things, count):
    _, paths = follow(draw(things(index)) for index in range(count))
    assert len(paths) == 2
    for number, path in enumerate(sorted(paths.values(), key=lambda path: path[0].real)):
        assert list(path) == list(range(count))
        for index, centre in path.items():
            left, top, width, height = things(index)[number]
            assert abs(centre - complex(left + width / 2, top + height / 2)) < 6


@pytest.mark.parametrize("pillar", [3, 30])
def test_a_thing_keeps_its_id_behind_a_pillar(pillar):
    shots = [draw([(10 + 4 * index, 50, 24, 16)]) for index in range(50)]
    for image, mask in shots:
        image[:, 100 : 100 + pillar], mask[:, 100 : 100 + pillar] = GROUND[:, 100 : 100 + pillar], 0
    (path,) = follow(shots)[1].values()
    assert (min(path), max(path)) == (0, 49)


def test_two_upright_things_joined_at_the_feet_are_parted_and_one_with_legs_is_not():
    pair = draw([(20, 20, 12, 40), (38, 20, 12, 40), (20, 56, 30, 4)])[1]
    strider = draw([(20, 20, 30, 24), (20, 20, 8, 40), (42, 20, 8, 40)])[1]
    assert [len(part_abreast(*find_blobs(mask))) for mask in (pair, strider)] == [2, 1]


def test_the_links_chosen_are_worth_the_most():
    rng = np.random.default_rng(0)
    for table in rng.uniform(-2, 1, (200, 4, 4)).clip(0):
        chosen = assign({link: worth for link, worth in np.ndenumerate(table) if worth})
        most = max(table[range(4), columns].sum() for columns in permutations(range(4)))
        assert sum(table[link] for link in chosen) == pytest.approx(most, abs=4 * LEAST_BID)
        assert len(chosen) == len({row for row, _ in chosen}) == len({c for _, c in chosen})


def test_a_faint_shadow_does_not_pull_the_centre():
    image, mask = draw([(50, 50, 20, 20)])
    image[50:70, 70:100] -= 8
    mask[50:70, 70:100] = 255
    centre = body_centre(*find_blobs(mask), Picture((image,)), Picture((GROUND,)))
    assert abs(centre - (59.5 + 59.5j)) < 0.5


def test_memory_does_not_grow_with_length():
    loop = [draw([(100 + 60 * np.sin(i * np.pi / 20), 50, 12, 12)]) for i in range(40)]
    motion, ground, used = Motion((HEIGHT, WIDTH)), Picture((GROUND,)), []
    tracemalloc.start()
    for index in range(800):
        image, mask = loop[index % 40]
        motion.add(Separation(index, index / 10, mask, Picture((image,)), lambda: ground))
        if index in (399, 799):
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] - used[0] < 20_000


def test_known_animals_are_chained_across_gaps_and_clutter_is_left_out():
    spans = [
        Span(0, 10, 0j, 100j, 10, 20, True),
        Span(0, 11, 500 + 0j, 500 + 90j, 11, 20, True),
        Span(0, 30, 900 + 0j, 900 + 0j, 30, 60, False),  # A curtain.
        Span(10.5, 11.5, 300j, 800j, 1, 200, True),  # A passing head.
        Span(12, 30, 500 + 80j, 400 + 0j, 18, 21, True),
        Span(13, 30, 110j, 50j, 17, 19, True),
    ]
    assert chains(spans, 2, 1000) == [[0, 5], [1, 4]]
    assert (chains(spans[:1], 3, 1000), chains([], 1, 1000)) == ([[0]], [])


def at(x):
    return Measures(x, 5, 100, round(x), 0, 10, 10)


def test_gaps_are_bridged_straight_and_the_ends_are_held():
    points = list(bridge((Instant(n, n, 1) for n in range(7)), [(1, at(10)), (5, at(30))]))
    assert [point.measures.x for point in points] == [10, 10, 15, 20, 25, 30, 30]
    assert [point.instant.frame for point in points if point.seen] == [1, 5]


def test_jitter_on_a_border_adds_no_distance_and_no_entries():
    zone = np.zeros((10, 100), np.uint8)
    zone[:, 50:] = 255
    xs = [*range(10, 50, 10), *[50, 49] * 100, 60, 40, 60]
    points = [Point(Instant(n, n, 1), at(x), True) for n, x in enumerate(xs)]
    totals = Totals(points[0], 10, {"east": zone})
    for point in points:
        totals.add(point)
    assert (totals.distance, totals.entries, totals.seconds_in) == (90, {"east": 2}, {"east": 102})


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """One thing crosses from frame 5 and is missing in 20 to 22; another comes back all along."""

    def things(index):
        first = [(4 * index, 20, 20, 20)] if index >= 5 and index not in range(20, 23) else []
        return [*first, (200 - 3 * index, 110, 20, 20)]

    frames = np.repeat(film(things, 50)[..., None], 3, 3)
    return save_video(tmp_path_factory.mktemp("clip") / "clip.mp4", frames)


@pytest.mark.parametrize("scale", [1, 0.5])
def test_the_tables_hold_the_true_paths_in_the_input_s_pixels(clip, tmp_path, scale):
    zones = {"=west": (0, 0, 100, 160), "ring": "circle:150,120,30"}
    choices = {"zones": zones, "pixel_size": "1cm/20", "scale": scale}
    folder = bgsub.run(clip, tmp_path, write=[], **choices).folder
    rows = read_table(folder / "tracks.csv")
    assert ",".join(rows[0]) == "frame,time,id,x,y,left,top,width,height,area,seen"
    keys = [(int(row["frame"]), int(row["id"])) for row in rows]
    assert keys == sorted([(n, 1) for n in range(50)] + [(n, 2) for n in range(5, 50)])
    for (frame, id_), row in zip(keys, rows, strict=True):
        centre = (209.5 - 3 * frame, 119.5) if id_ == 1 else (9.5 + 4 * frame, 29.5)
        assert (float(row["x"]), float(row["y"])) == pytest.approx(centre, abs=1)
        assert int(row["seen"]) == (id_ == 1 or frame not in range(20, 23))

    first, second = read_table(folder / "track_totals.csv")
    assert first.pop("unit") == "cm"
    expected = {
        "id": 1, "first_frame": 0, "last_frame": 49, "duration": 5, "seen": 5, "distance": 7.35,
        "speed": 1.47, "seconds_in_=west": 1.3, "entries_to_=west": 1, "seconds_in_ring": 2,
        "entries_to_ring": 1,
    }  # fmt: skip
    assert {key: float(text) for key, text in first.items()} == pytest.approx(expected, abs=0.2)
    assert (second["duration"], second["seen"], second["entries_to_ring"]) == ("4.5", "4.2", "0")
    colourful = np.ptp(cv2.imread(folder / "tracks.png"), axis=2) > 40
    assert colourful[28:32, 105:190].any(axis=0).all()
    assert not colourful[50:80].any()


def test_a_count_gives_so_many_tracks_in_every_frame(clip, tmp_path):
    result = bgsub.run(clip, tmp_path, write=[], count=1)
    rows = read_table(result.folder / "tracks.csv")
    assert [(row["id"], round(float(row["y"]), -1)) for row in rows] == [("1", 120)] * 50
    result = bgsub.run(clip, tmp_path, write=[], count=3, overwrite=True)
    assert "found 2 of the 3 animals" in result.summary["notices"][0]


def test_a_result_that_is_up_to_date_loads_no_compiler(clip, tmp_path):
    bgsub.run(clip, tmp_path, write="events")
    again = "import sys, bgsub; bgsub.run(*sys.argv[1:], write='events'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", again, clip, tmp_path], text=True)
    assert "numba" not in loaded.split()


def test_the_overlay_gains_ids_when_tracks_are_added(clip, tmp_path):
    plain, labelled = (
        read_video(bgsub.run(clip, tmp_path, write=names).folder / "overlay.mp4")[0]
        for names in ("overlay", "overlay,tracks")
    )
    changed = np.abs(labelled - plain).max(axis=3) > 50
    assert changed[0, 90:108, 195:215].mean() > 0.2
    assert not changed[0, :80].any()


def test_a_thumbnail_marks_what_moved(clip, tmp_path):
    folder = bgsub.run(clip, tmp_path, write="clips", regions=["0,80,240,80"]).folder
    blue, _, red = cv2.imread(folder / "clips/001.jpg").astype(int).transpose(2, 0, 1)
    _, top, width, height = cv2.boundingRect((red - blue > 80).astype(np.uint8))
    assert (top, width, height) == pytest.approx((105, 30, 30), abs=4)


@pytest.mark.parametrize(
    ("text", "size"), [("0.8mm", (0.8, "mm")), ("40 cm/500px", (0.08, "cm")), ("2µm", (2, "µm"))]
)
def test_a_pixel_s_size_has_a_unit(text, size):
    assert parse_pixel_size(text) == size


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"count": 0}, "whole number"),
        ({"count": 1.5}, "whole number"),
        ({"zones": ["1,2,3,4"]}, "NAME=REGION"),
        ({"zones": ["a=1,2,3,4", "a=5,6,7,8"]}, "two zones"),
        ({"zones": {"a": "circle:1,2"}}, "circle:x,y,r"),
        ({"pixel_size": "0.8"}, "with its unit"),
        ({"pixel_size": "1cm/0"}, "with its unit"),
    ],
)
def test_a_wrong_option_is_a_clear_error(choices, message):
    with pytest.raises(bgsub.BgsubError, match=message):
        Options(**choices)


def test_the_command_takes_the_options_and_names_a_zone_that_does_not_fit(clip, tmp_path, capsys):
    command = ["run", str(clip), "-o", str(tmp_path), "--write", "events", "--count", "2"]
    assert main([*command, "--zone", "nest=circle:999,5,5"]) == 1
    assert "zone nest: the circle's centre 999,5 is outside" in capsys.readouterr().err
    for _ in range(2):
        assert main([*command, "--zone", "nest=circle:9,5,20", "--pixel-size", "2mm"]) == 0
    assert "up to date" in capsys.readouterr().out
    assert [row["unit"] for row in read_table(tmp_path / "clip/track_totals.csv")] == ["mm"] * 2
