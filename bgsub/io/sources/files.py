"""Which files are footage, and in what order they come."""

import os
import re
import stat
from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from bgsub.errors import InputError
from bgsub.io.camera.address import mistaken_address

StrPath = str | os.PathLike[str]

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf", ".tf8"})
IMAGE_SUFFIXES = TIFF_SUFFIXES | {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".avif", ".jp2",
    ".pbm", ".pgm", ".ppm", ".pnm", ".tga",
}  # fmt: skip
VIDEO_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".qt", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv",
    ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".mod", ".mxf", ".dv", ".ogv", ".y4m",
    ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".dav", ".gif", ".apng",
    ".3g2", ".f4v", ".m2v", ".m2t", ".tod", ".divx", ".rm", ".rmvb", ".wtv", ".nut", ".ivf",
    ".cine", ".ser", ".lsm",
})  # fmt: skip
# Proprietary formats of microscopes, and of high-speed, thermal and cinema cameras.
UNREAD_SUFFIXES = frozenset({
    ".seq", ".csq", ".mraw", ".fmf", ".ufmf", ".dcimg", ".sif", ".spe", ".r3d", ".braw", ".crm",
    ".nd2", ".czi", ".zvi", ".lif", ".oib", ".oif", ".oir", ".vsi", ".ims", ".sbx", ".isxd", ".mrc",
})  # fmt: skip


def is_image(path: StrPath) -> bool:
    """Whether the suffix is that of a still (a TIFF may yet turn out to hold a stack)."""
    return Path(path).suffix.lower() in IMAGE_SUFFIXES


def is_video(path: StrPath) -> bool:
    """Whether the suffix is that of moving pictures, even in a format that bgsub cannot read."""
    return Path(path).suffix.lower() in VIDEO_SUFFIXES | UNREAD_SUFFIXES


def natural_key(path: StrPath) -> tuple[list[str | int], str]:
    """A sort key that puts frame2 before frame10, whatever their case or suffix."""
    name = os.fspath(path)
    parts = re.split(r"(\d+)", re.sub(r"\.[a-z]\w*$", "", name.casefold()))
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)], name


def check_file(path: Path) -> bytes:
    """Refuse what is missing, forbidden, empty or readable only once. Return its first bytes."""
    if address := mistaken_address(path):
        raise InputError(
            f"{address}: addresses are not read; "
            "save it to a file first, or use `bgsub live` for a stream"
        )
    with reading(path):
        if regular := stat.S_ISREG(path.stat().st_mode):
            with path.open("rb") as file:
                head = file.read(512)
    if not regular:
        raise InputError(
            f"{path}: not a regular file, and footage is read more than once; "
            "save it to a file first, or use `bgsub live` for a camera or a pipe"
        )
    if not head:
        raise InputError(f"{path}: the file is empty; copy or record it again")
    return head


def files_in(folder: Path) -> list[Path]:
    """The files in a folder that are not hidden, in natural order."""
    with reading(folder), os.scandir(folder) as entries:
        names = [e.name for e in entries if not e.name.startswith(".") and not e.is_dir()]
    return [folder / name for name in sorted(names, key=natural_key)]


def images_in(folder: Path) -> list[Path]:
    """The frames in a folder, in natural order, without hidden files and stray pictures."""
    files = files_in(folder)
    images = list(filter(is_image, files))
    if not images:
        advice = "check the path, or convert them" if files else "check the path"
        advice = "name its videos instead" if any(map(is_video, files)) else advice
        raise InputError(f"{folder}: no images in the folder (PNG, JPEG, TIFF, ...); {advice}")

    stem, count = Counter(path.stem for path in images).most_common(1)[0]
    if count > 1:
        first, second, *_ = (path for path in images if path.stem == stem)
        raise InputError(
            f"{folder}: holds both {first.name} and {second.name}; "
            f"choose one type, as in {folder / ('*' + first.suffix)}"
        )

    # Among numbered frames, cover.jpg or background.png is no frame, but shot.png is one
    # where "shot (1).png" follows.
    numbered = {path.stem for path in images if re.search(r"\d", path.stem)}
    if 2 * len(numbered) <= len(images):
        return images
    copied = {stem.rpartition(" ")[0] for stem in numbered if stem.endswith(")")}
    return [path for path in images if path.stem in numbered or path.stem in copied]


@contextmanager
def reading(path: Path) -> Generator[None, None, None]:
    """Turn a failure to read `path` into an error for the user."""
    try:
        yield
    except (FileNotFoundError, ValueError):  # The latter is for a name that no file can have.
        raise InputError(f"{path}: no such file or folder; check the path") from None
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}); check its path and permissions"
        ) from None
