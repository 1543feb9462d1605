from .engine.observer import Observer as Observer
from .engine.subtractor import Subtractor as Subtractor
from .errors import BgsubError as BgsubError
from .frames import Separation as Separation
from .io.results import Result as Result
from .jobs.compare import compare as compare
from .jobs.run import run as run
from .jobs.score import Score as Score
from .jobs.score import score as score
from .jobs.separate import separate as separate
from .lowrank.pca import PCAResult as PCAResult
from .lowrank.pca import pca as pca
from .lowrank.pcp import PCPResult as PCPResult
from .lowrank.pcp import pcp as pcp

__version__: str
