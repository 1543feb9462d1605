"""What a comparison's report says and draws."""

import numpy as np
import pytest

from bgsub.io.report.axes import Axis
from bgsub.io.report.verdict import percent, verdict
from bgsub.render.comparison import BLUE, ORANGE, Gallery, Split
from bgsub.render.display import Display


def scored(positives=1, **scores):
    counts = {"true_positives": positives, "false_negatives": 0, "false_positives": 1200}
    methods = {name: {"f_measure": f, "rank": 2, **counts} for name, f in scores.items()}
    return {"truth": True, "methods": methods}


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        (scored(pca=0.5, rpca=0.9), "RPCA finds what moves more accurately than PCA"),
        (scored(rpca=0.5, pca=0.9), "RPCA finds what moves less accurately than PCA"),
        (scored(rpca=0.902, pca=0.898), "RPCA and PCA are level"),
        (scored(rpca=0.8, pca=0.5, pca_best=0.7), "0.50 (0.70 for PCA at its best rank, 2)."),
        (scored(rpca=0.8, pca=0.5, pca_best=0.9), "but PCA at its best rank does best, with 0.90."),
        (scored(rpca=0.8, pca=0.5, median=0.9), "but the median does best, with 0.90."),
        (scored(median=0.8), "The median reaches an F-measure of 0.80."),
        (scored(0, rpca=0, pca=0), "only false alarms count: RPCA 1,200, PCA 1,200 pixels."),
    ],
)
def test_the_verdict_follows_the_numbers(facts, words):
    assert words in verdict(facts)


def test_a_small_share_is_not_shown_as_none():
    assert list(map(percent, [0, 3e-6, 0.0123, 1])) == ["0.0%", "0.0003%", "1.2%", "100.0%"]


def test_axes_hold_their_values_and_a_few_ticks():
    rng = np.random.default_rng(0)
    for values in [[0, 0], [1, 1], *(10 ** rng.uniform(-7, 7, (200, 2))).tolist()]:
        for axis in Axis.linear("", values), Axis.powers("", [*values, 1]):
            assert 2 <= len(axis.ticks) <= 8
            assert all(axis.low <= v <= axis.high * (1 + 1e-6) for v in values if v)
            assert (axis.share(axis.low), axis.share(axis.high)) == (0, 1)


@pytest.fixture
def gallery():
    """In frame 7 one method has a ghost, marks it, and misses the object."""
    images = np.full((12, 60, 80), 100, np.uint8)
    labels, haunted, wrong = np.zeros_like(images), images.copy(), np.zeros_like(images)
    labels[7, 5:15, 5:15], haunted[7, 40:50, 60:70], wrong[7, 40:50, 60:70] = 255, 160, 255
    splits = {"rpca": Split(images, labels), "pca": Split(haunted, wrong)}
    return Gallery(images, splits, dict(enumerate(labels)), Display())


def test_the_ghost_is_what_gets_enlarged(gallery):
    ((place, window),) = gallery.highlights(3)
    assert place == 7
    assert (gallery.splits["pca"].backgrounds[7][window] == 160).sum() == 100


def test_false_alarms_are_orange_and_misses_blue(gallery):
    maps, _ = gallery.error_maps()
    for picture in maps["pca"], gallery.graded("pca", 7):
        assert picture[45, 65] == pytest.approx(ORANGE, abs=12)
        assert picture[10, 10] == pytest.approx(BLUE, abs=12)
    assert np.ptp(maps["rpca"]) == 0
    assert gallery.graded("rpca", 7)[10, 10].tolist() == [255] * 3
