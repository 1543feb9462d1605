"""What CAMERA names, and what it may be called without giving a password away."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bgsub.errors import InputError

SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "tcp", "udp", "rtp")
ESCAPING = "in a password, write @ / ? # as %40 %2F %3F %23"

_URL = re.compile(r"([a-z][a-z0-9+.-]*)://([^/?#]*)(.*)", re.IGNORECASE | re.DOTALL)
_URL_IN_PATH = re.compile(r"(?:^|[/\\])([a-z][a-z0-9+.-]+):[/\\]+(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?", re.IGNORECASE)
# Signs of a mistyped address, which may hold a password. A drive letter's colon is not one.
_MAYBE_SECRET = re.compile(r"[@=]|..:")


@dataclass(frozen=True)
class Address:
    """`target` is what to open, and is never shown. `name` is for people and `label` for files."""

    kind: Literal["device", "stream", "pipe", "file"]
    target: str = field(repr=False)
    name: str
    label: str


def parse_address(text: str) -> Address:
    """An index, a device, a URL, a pipe (- for standard input), or anything that `run` reads."""
    if re.fullmatch(r"[0-9]{1,2}", text):
        return Address("device", text, f"camera {int(text)}", f"camera{int(text)}")
    if text == "-":
        return Address("pipe", "pipe:0", "standard input", "stdin")
    if url := _URL.fullmatch(text.strip()):
        return _stream(url)
    if not os.path.exists(text):  # noqa: PTH110 (Path.exists raises where access is denied)
        if _MAYBE_SECRET.search(text):
            raise InputError("CAMERA is no file, and no address such as rtsp://host/path; check it")
        if not text.startswith("/dev/"):
            raise InputError(
                f"{text or 'CAMERA'}: no such file or device; "
                "give a camera's index (0, 1, ...), a device, a stream's URL or a video"
            )
        return Address("device", text, text, Path(text).name)
    path = Path(text).absolute()
    label = (path.resolve().name if path.is_dir() else path.stem).strip(". ") or "input"
    if path.is_fifo():
        return Address("pipe", f"file:{path}", text, label)
    return Address("device" if path.is_char_device() else "file", text, text, label)


def without_secrets(text: str) -> str:
    """A text cut off after the host of its first URL: cameras take passwords in all other parts."""
    if url := _URL.search(text):
        host = _host(url)
        return f"{text[: url.start()]}{url[1].lower()}://{host[0] if host else '...'}"
    return re.sub(r"\S+:\S*@.*", "...", text)


def mistaken_address(path: Path) -> str | None:
    """What may be shown of an address that was given for a file; None for an ordinary path."""
    if os.path.lexists(path):
        return None
    text = str(path).removeprefix(path.drive)
    if url := _URL_IN_PATH.search(text):  # Path turns // into /, and may put a folder in front.
        return without_secrets(f"{url[1]}://{url[2]}")
    return None if without_secrets(text) == text else "an address"


def _stream(url: re.Match[str]) -> Address:
    scheme, name, host = url[1].lower(), without_secrets(url[0]), _host(url)
    if scheme not in SCHEMES:
        raise InputError(f"{name}: not a kind of stream that is read; use {', '.join(SCHEMES)}")
    # udp://@:5000 and udp://:5000 listen, and so name no host.
    if not _HOST.fullmatch(url[2].rpartition("@")[2]) and not re.fullmatch(r"@?:\d+", url[2]):
        raise InputError(f"{name}: the address has no valid host and port; {ESCAPING}")
    label = re.sub(r"[^\w.-]+", "-", host[1]).strip(".-") if host else ""
    return Address("stream", scheme + url[0][len(scheme) :], name, label or "stream")


def _host(url: re.Match[str]) -> re.Match[str] | None:
    """None where an @ further on means that what looks like the host may be part of a password."""
    return None if "@" in url[3] else _HOST.fullmatch(url[2].rpartition("@")[2])
