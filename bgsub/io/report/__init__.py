"""The pages that bgsub writes. Each works from its folder, with no network."""

from pathlib import Path

from bgsub import __version__
from bgsub.io.atomic import atomic_write
from bgsub.io.report.verdict import TITLES, percent


def write_page(path: Path, **values: object) -> None:
    """Fill in the template that has the file's name. Text among the values stays text."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Most runs write no page.

    templates = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = percent
    templates.globals |= {"titles": TITLES, "version": __version__}
    with atomic_write(path) as file:
        file.write(templates.get_template(path.name).render(values).encode(errors="replace"))
