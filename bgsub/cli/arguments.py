"""Arguments and argument types that commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from bgsub.errors import InputError
from bgsub.io.sources import Position
from bgsub.jobs.options import DEFAULT_OUTPUTS, OUTPUTS, parse_outputs

T = TypeVar("T")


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
    """--write."""
    parser.add_argument(
        "--write", type=checked(parse_outputs), action="extend", metavar="NAME,...",
        help=f"any of {', '.join(OUTPUTS)} (default: {','.join(DEFAULT_OUTPUTS)})",
    )  # fmt: skip


def add_timing(add_argument: Callable[..., object]) -> None:
    """--start, --end and --fps."""
    place = checked(lambda text: Position.parse(text).value)
    add_argument(
        "--start", type=place, metavar="TIME",
        help="begin at a frame (90, counted from 0) or a time (12.5s, 01:30)",
    )  # fmt: skip
    add_argument("--end", type=place, metavar="TIME", help="stop before this frame or time")
    add_argument(
        "--fps",
        type=positive,
        metavar="N",
        help="frames a second (default: the footage's own, or else 25)",
    )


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


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """An argument type whose InputError is reported, in its own words, as wrong usage."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def valid(parse: Callable[[str], object]) -> Callable[[str], str]:
    """As `checked`, for an argument that stays text."""

    def keep(text: str) -> str:
        parse(text)
        return text

    return checked(keep)


def path(text: str) -> Path:
    """A path. An empty one, as from an unset variable, must not stand for the current folder."""
    if not text:
        raise argparse.ArgumentTypeError("expected a path, not an empty text")
    return Path(text)


def positive(text: str) -> float:
    """A number above 0."""
    return _number(text, "a number above 0", lambda value: value > 0)


def not_negative(text: str) -> float:
    """A number from 0 up."""
    return _number(text, "a number, 0 or more", lambda value: value >= 0)


def whole(text: str) -> int:
    """A whole number from 1 up."""
    return int(_number(text, "a whole number above 0", lambda value: value >= 1 and value % 1 == 0))


def natural(text: str) -> int:
    """A whole number from 0 up."""
    return int(_number(text, "a whole number, 0 or more", lambda n: n >= 0 and n % 1 == 0))


def _number(text: str, wanted: str, accept: Callable[[float], bool]) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) and accept(value)):
        raise argparse.ArgumentTypeError(f"expected {wanted}, not {text!r}")
    return value
