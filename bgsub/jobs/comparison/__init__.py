"""The parts of `bgsub compare`. Nothing numerical is imported here, so --help is quick."""

from collections.abc import Iterable

from bgsub.engine.settings import METHODS, Method
from bgsub.errors import InputError
from bgsub.jobs.options import parse_names

DEFAULT_METHODS = METHODS[:3]


def parse_methods(names: str | Iterable[str]) -> tuple[Method, ...]:
    """The names that --methods was given."""
    if chosen := parse_names(names, METHODS, "method"):
        return chosen
    raise InputError(f"no method is named; choose from {', '.join(METHODS)}")
