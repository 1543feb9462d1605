"""`run` says when the room behind a large subject was never seen, and only then."""

import cv2
import numpy as np
import pytest
from planted import boxes, film, paint, texture

import bgsub

COUNT = 60
SWAYING = 50 + 8 * np.sin(np.arange(COUNT) / 4)


def subject(lefts):
    return film(paint(texture(), boxes(lefts, size=(90, 60), top=30)))


def told(clip, output, **options):
    notices = bgsub.run(clip, output, write=[], fps=10, **options).summary["notices"]
    return any("never seen" in notice and "--reference" in notice for notice in notices)


def test_a_sitter_is_noticed_until_the_empty_room_is_given(tmp_path):
    assert told(subject(SWAYING), tmp_path / "without")
    cv2.imwrite(str(tmp_path / "empty.png"), film(texture())[..., ::-1])
    assert not told(subject(SWAYING), tmp_path / "with", reference=tmp_path / "empty.png")


def panned():
    wide = texture(shape=(120, 160 + 2 * COUNT))
    views = np.stack([wide[:, 2 * index :][:, :160] for index in range(COUNT)])
    return film(paint(views, boxes(SWAYING, size=(90, 60), top=30)))


@pytest.mark.parametrize(
    "clip",
    [
        lambda: subject(np.linspace(0, 100, COUNT) * 1.5),
        lambda: subject([None] * 25 + list(SWAYING[25:])),
        panned,
    ],
    ids=["passer-by", "visitor", "followed by the camera"],
)
def test_nobody_else_is(clip, tmp_path):
    assert not told(clip(), tmp_path)
