"""Match ground truth to the frames of a clip."""

from contextlib import suppress

import cv2

from bgsub import threads
from bgsub.errors import InputError
from bgsub.frames import Mask
from bgsub.imaging.grid import resized
from bgsub.io.labels import numbered_images
from bgsub.io.sources import Footage
from bgsub.io.truth import Truth
from bgsub.jobs.comparison.clip import Clip


def check_truth(truth: Truth, footage: Footage) -> None:
    """Refuse, before any work is done, truth that may not be this footage's."""
    truth.require_size(footage.info.name, footage.full_size)
    if len(footage.paths) > 1:
        _check_length(truth, footage.info.name, len(footage.paths))
    numbers = _file_numbers(footage)
    if numbers and all(numbers[index] == truth.numbers[index] for index in truth):
        return
    if numbers and (numbers[0] > 1 or numbers[-1] - numbers[0] >= len(numbers)):
        raise InputError(
            f"{footage.info.name}: its images are not numbered in a row from 0 or 1, so they "
            "cannot be paired with the truth; put them in an input/ folder beside groundtruth/"
        )
    if numbers and not truth.settled:
        raise truth.doubt()
    truth.require_numbering()


def read_labels(truth: Truth, clip: Clip, *, to_the_end: bool) -> dict[int, Mask]:
    """The labels at the clip's size, by place in the clip. `to_the_end`: the user set no end."""
    first, last = clip.held[0].index, clip.held[-1].index
    if to_the_end and not (clip.shortened or clip.damage):
        _check_length(truth, clip.info.name, last + 1)
    places = [place for place, frame in enumerate(clip.held) if frame.index in truth]
    if not places:
        raise InputError(
            f"{clip.info.name}: frames {first} to {last} have no truth, "
            f"which covers {min(truth)} to {max(truth)} (from 0); change --start or --end"
        )

    def read(place: int) -> Mask:
        frame = clip.held[place]
        return resized(truth[frame.index], frame.picture.shape, cv2.INTER_NEAREST_EXACT)

    return dict(zip(places, threads.map_all(read, places), strict=True))


def _check_length(truth: Truth, name: str, length: int) -> None:
    needed = truth.length or max(truth) + 1
    if length < needed or (truth.length and length > needed):
        raise InputError(
            f"{name}: has {length} frames, but the truth is for footage of {needed}; "
            "check that they belong together"
        )


def _file_numbers(footage: Footage) -> list[int]:
    """The number in each frame's file name, if there are such."""
    with suppress(InputError, KeyError):
        if len(footage.paths) > 1:
            number_of = {p: n for n, p in numbered_images(footage.paths[0].parent).items()}
            return [number_of[path] for path in footage.paths]
    return []
