"""The parts of `bgsub compare`. Nothing numerical is imported here, so --help is quick."""

from collections.abc import Iterable

from bgsub.errors import InputError

METHODS = "rpca", "pcp", "pca", "median", "mog2"
DEFAULT_METHODS = METHODS[:3]


def parse_methods(names: str | Iterable[str]) -> tuple[str, ...]:
    """The methods in a list, or in a text with commas, each once."""
    given = names.split(",") if isinstance(names, str) else names
    chosen = tuple(dict.fromkeys(name.strip().lower() for name in given if name.strip()))
    for name in chosen or [""]:
        if name not in METHODS:
            raise InputError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return chosen
