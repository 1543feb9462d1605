"""Write single pictures."""

from pathlib import Path

import cv2

from bgsub.frames import Pixels


def write_image(path: Path, image: Pixels) -> None:
    """Save a gray or RGB image in the format that the suffix names."""
    stored = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    path.write_bytes(cv2.imencode(path.suffix, stored)[1].data)  # imwrite can't say why it failed.
