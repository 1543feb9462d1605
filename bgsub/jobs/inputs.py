"""Which inputs the paths on a command line stand for, and what their results are called."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path

from bgsub.errors import InputError
from bgsub.io import sources
from bgsub.io.camera.address import mistaken_address
from bgsub.io.results import ResultFolder
from bgsub.io.sources import is_image, is_video, natural_key
from bgsub.io.sources.files import TIFF_SUFFIXES, files_in

Paths = Path | tuple[Path, ...]  # A file or a folder, or the images of one sequence.
FileId = tuple[int, ...]

BATCH_FILES = "batch.csv", "batch_events.csv", "review.html"  # No result folder gets these names.
# Beside videos and their thumbnails, fewer images than this are cover art and no footage.
MIN_FRAMES = 3


def find_inputs(paths: Sequence[Path]) -> list[Paths]:
    """Each video or stack, named or in a named folder, is an input. So are a folder's images."""
    found = (file for path in paths for file in _expand(path))
    files = list({location(file): file for file in found}.values())
    one_image_a_folder = all(map(is_image, files)) and len({f.parent for f in files}) == len(files)
    groups: dict[tuple[bool, Path], list[Path]] = defaultdict(list)
    for file in files:
        place = Path() if one_image_a_folder else file.parent
        groups[(True, place) if is_image(file) else (False, file)].append(file)
    inputs: list[Paths] = []
    for group in groups.values():
        stacks = _stacks(group) if len(group) > 1 else []
        rest = sorted(set(group).difference(stacks), key=natural_key)
        inputs += stacks + ([tuple(rest)] if len(rest) > 1 else rest)
    sequences = {source[0].parent for source in inputs if isinstance(source, tuple)}
    return [source for source in inputs if not _is_stray(source, sequences)]


def result_name(source: object) -> str:
    """A file's stem, the name of a folder or of the folder that images are in, or "array"."""
    path = location(source)
    if path is None:
        return "array"
    return (path.name if os.path.isdir(path) else path.stem).strip(". ") or "input"  # noqa: PTH112


def result_folders(inputs: Sequence[Paths], output: Path) -> list[Path]:
    """A folder for each input. Those that share a stem get their suffix or parent folder too."""
    choices = [_names(source) for source in inputs]
    demand = Counter(_key(name) for names in choices for name in set(names))
    taken, folders = set(BATCH_FILES), []
    for source, names in zip(inputs, choices, strict=True):
        # A result stays where it is when a namesake joins or leaves the batch.
        earlier = (name for name in names if _holds_result(output / name, source))
        unshared = (name for name in names if demand[_key(name)] == 1)
        numbered = (f"{names[-1]}_{number}" for number in count(1))
        spare = (name for name in numbered if _key(name) not in demand)
        name = next(n for n in chain(earlier, unshared, spare) if _key(n) not in taken)
        taken.add(_key(name))
        folders.append(output / name)
    return folders


def label(source: Paths) -> str:
    """An input, as a table or a message names it."""
    if isinstance(source, Path):
        return mistaken_address(source) or str(source)
    return mistaken_address(source[0]) or f"{source[0]} to {source[-1].name}"


def title(source: object) -> str:
    """An input, as a page names it. Pages get shared, so this is no full path."""
    path = location(source) or Path("array")
    # Every scene of a data set keeps its frames in a folder of this name.
    return f"{path.parent.name}/{path.name}" if path.name == "input" else path.name


def location(source: object) -> Path | None:
    """The absolute path of an input's file or folder."""
    if isinstance(source, str | os.PathLike):
        return Path(os.path.abspath(source))  # noqa: PTH100 (a link keeps its own name)
    if isinstance(source, Sequence) and source and (first := location(source[0])):
        return first.parent if len(source) > 1 else first
    return None


def file_ids(inputs: Iterable[Paths]) -> set[FileId]:
    """The files that these inputs read. A folder stands for its images."""
    files: list[Path] = []
    for source in inputs:
        files += source if isinstance(source, tuple) else [source, *filter(is_image, _list(source))]
    return set(filter(None, map(file_id, files)))


def file_id(path: Path) -> FileId | None:
    """The same through every link to a file and every spelling of its name; None if it is missing.

    The size and date tell files apart on drives that have no inode numbers.
    """
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _list(folder: Path) -> list[Path]:
    """As `files_in`, but empty for anything other than a readable folder."""
    try:
        return files_in(folder)
    except InputError:
        return []


def _expand(path: Path) -> list[Path]:
    """The videos and stacks in a folder, and its frames. Any other path is left to the reader."""
    files = _list(path)
    images = list(filter(is_image, files))
    stacks = _stacks(images)
    videos = [*filter(_is_video_or_array, files), *stacks]
    if not videos:
        return [path]
    stills = sorted(set(images).difference(stacks), key=natural_key)
    names = "".join(f"/{still.name}" for still in stills)
    thumbnails = sum(f"/{video.stem}" in names for video in videos)
    if len(stills) - thumbnails < MIN_FRAMES:
        return videos + list(filter(_has_many_frames, stills))  # A WebP, say, can be animated.
    return videos + (stills if stacks else [path])  # The folder would include the stacks.


def _is_video_or_array(path: Path) -> bool:
    return is_video(path) or path.suffix.lower() == ".npy"


def _is_stray(source: Paths, sequences: set[Path]) -> bool:
    """A file such as Thumbs.db, which `shot/*` takes in along with the frames."""
    if isinstance(source, tuple) or is_image(source) or _is_video_or_array(source):
        return False
    return source.parent in sequences and os.path.isfile(source)  # noqa: PTH113


def _stacks(images: Sequence[Path]) -> list[Path]:
    """The TIFFs, if they hold many frames each. Both ends are tried, in case one is damaged."""
    tiffs = [file for file in images if file.suffix.lower() in TIFF_SUFFIXES]
    return tiffs if any(map(_has_many_frames, tiffs[:1] + tiffs[1:][-1:])) else []


def _has_many_frames(image: Path) -> bool:
    try:
        return bool(sources.open_source(image))
    except InputError:  # Also raised for a single frame.
        return False


def _names(source: Paths) -> list[str]:
    path, stem = location(source) or Path(), result_name(source)
    typed = f"{stem}_{path.suffix[1:]}" if path.suffix else stem
    return [stem, typed, f"{path.parent.name}_{stem}", f"{path.parent.name}_{typed}"]


def _holds_result(folder: Path, source: Paths) -> bool:
    summary = ResultFolder(folder).summary()
    return summary is not None and summary.get("path") == str(location(source))


def _key(name: str) -> str:
    """Names that some file systems take to be the same have the same key."""
    return unicodedata.normalize("NFC", name).casefold()
