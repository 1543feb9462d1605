"""Split fixed-camera video into its background and what moves, by Robust PCA."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bgsub.engine.subtractor import Subtractor as Subtractor
    from bgsub.errors import BgsubError as BgsubError
    from bgsub.frames import Separation as Separation
    from bgsub.jobs.compare import compare as compare
    from bgsub.jobs.run import run as run
    from bgsub.jobs.score import Score as Score
    from bgsub.jobs.score import score as score
    from bgsub.jobs.separate import separate as separate
    from bgsub.lowrank.pca import PCAResult as PCAResult
    from bgsub.lowrank.pca import pca as pca
    from bgsub.lowrank.pcp import PCPResult as PCPResult
    from bgsub.lowrank.pcp import pcp as pcp

__version__ = "0.2.0"

# Each name is imported on first use, so that `bgsub --help` loads no numerical library.
_HOMES = {
    "BgsubError": "errors",
    "PCAResult": "lowrank.pca",
    "PCPResult": "lowrank.pcp",
    "Separation": "frames",
    "Subtractor": "engine.subtractor",
    "compare": "jobs.compare",
    "run": "jobs.run",
    "Score": "jobs.score",
    "score": "jobs.score",
    "separate": "jobs.separate",
    "pca": "lowrank.pca",
    "pcp": "lowrank.pcp",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bgsub' has no attribute {name!r}")
    return getattr(import_module(f"bgsub.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
