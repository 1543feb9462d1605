"""Arguments and argument types that commands share."""

import argparse
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from bgsub.errors import InputError
from bgsub.io.sources import Position
from bgsub.jobs.options import (
    DEFAULT_OUTPUTS,
    OUTPUTS,
    Options,
    parse_backdrop,
    parse_outputs,
    parse_pixel_size,
    parse_region,
    parse_zones,
)


def add_output(parser: argparse.ArgumentParser, *, overwrite: bool = True) -> None:
    """-o, --overwrite and --quiet."""
    parser.add_argument(
        "-o", "--output", type=path, default=Path("results"), metavar="DIR",
        help="results go to a folder inside DIR (default: results)",
    )  # fmt: skip
    if overwrite:
        parser.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only what goes wrong")


def add_write(parser: argparse.ArgumentParser) -> None:
    """--write and --backdrop."""
    parser.add_argument(
        "--write", type=checked(parse_outputs), action="append", metavar="NAME,...",
        help=f"any of {', '.join(OUTPUTS)} (default: {','.join(DEFAULT_OUTPUTS)})",
    )  # fmt: skip
    parser.add_argument(
        "--backdrop", type=checked(parse_backdrop), metavar="WHAT",
        help="write replaced.mp4 over this: blur (default), a colour, an image or a video",
    )  # fmt: skip


def add_timing(add_argument: Callable[..., object]) -> None:
    """--start, --end and --fps."""
    place = checked(Position.parse)
    add_argument(
        "--start", type=place, metavar="TIME",
        help="begin at a frame (90, counted from 0) or a time (12.5s, 01:30)",
    )  # fmt: skip
    add_argument("--end", type=place, metavar="TIME", help="stop before this frame or time")
    add_argument(
        "--fps", type=positive, metavar="N",
        help="frames a second (default: the footage's own, or else 25)",
    )  # fmt: skip


def add_finding(add: Callable[..., object]) -> None:
    """What counts as foreground, and as an event."""
    region = checked(parse_region)
    # fmt: off
    add("--sensitivity", type=positive, metavar="X",
        help="above 1 finds fainter things, below 1 only clearer ones (default: 1)")
    add("--min-area", type=not_negative, metavar="PIXELS",
        help="drop smaller blobs, measured in the input's pixels")
    add("--region", type=region, action="append", dest="regions", metavar="R",
        help="watch only x,y,w,h, a polygon x1,y1,x2,y2,..., circle:x,y,r or a mask image's "
             "white; repeatable")
    add("--exclude", type=region, action="append", metavar="R", help="ignore a region; repeatable")
    add("--reference", type=path, metavar="CLIP_OR_IMAGE", help="a view of the empty scene")
    add("--min-event", type=not_negative, metavar="SECONDS",
        help=f"the least motion that makes an event (default: {Options.min_event:g})")
    add("--merge-gap", type=not_negative, metavar="SECONDS",
        help=f"a shorter pause doesn't end an event (default: {Options.merge_gap:g})")
    # fmt: on


def add_tracking(parser: argparse.ArgumentParser) -> None:
    """--count, --zone and --pixel-size."""
    # fmt: off
    add = parser.add_argument_group("tracks (each of these also writes them)").add_argument
    add("--count", type=whole, metavar="N", help="there are N animals: give exactly N tracks")
    add("--zone", type=checked(parse_zones), action="append", dest="zones", metavar="NAME=R",
        help="add up each track's time in a region, and its entries; repeatable")
    add("--pixel-size", type=checked(parse_pixel_size), metavar="LENGTH",
        help="for real units: 0.8mm, or 40cm/500 if 500 pixels are 40 cm")
    # fmt: on


def add_tuning(add_argument: Callable[..., object]) -> None:
    """--rank and --lam."""
    add_argument(
        "--rank", type=natural, metavar="N",
        help="directions beyond the mean: pca keeps N, rpca at most N (default: up to 5)",
    )  # fmt: skip
    add_argument(
        "--lam", type=positive, metavar="X",
        help="pcp's lambda: more leaves less foreground (default: 1/sqrt(pixels in a frame))",
    )  # fmt: skip


def checked(parse: Callable[[str], object]) -> Callable[[str], str]:
    """An argument type that stays text for the job to parse. A bad one is wrong usage."""

    def check(text: str) -> str:
        try:
            parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        return text

    return check


def path(text: str) -> Path:
    """A path. An empty one, as from an unset variable, must not stand for the current folder."""
    if not text:
        raise argparse.ArgumentTypeError("expected a path, not an empty text")
    return Path(text)


def _number(kind: type, wanted: str, accept: Callable[[float], bool], text: str) -> object:
    with suppress(ValueError):
        if math.isfinite(value := float(text)) and value == kind(value) and accept(value):
            return kind(value)
    raise argparse.ArgumentTypeError(f"expected {wanted}, not {text!r}")


positive = partial(_number, float, "a number above 0", lambda n: n > 0)
not_negative = partial(_number, float, "a number, 0 or more", lambda n: n >= 0)
whole = partial(_number, int, "a whole number above 0", lambda n: n > 0)
natural = partial(_number, int, "a whole number, 0 or more", lambda n: n >= 0)
