"""Make the clips that are measured from those in the footage folder."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray


def encode(images: Iterable[NDArray[np.uint8]], path: Path, preset: str = "medium") -> Path:
    """Save RGB images of an even size as H.264, at x264's default quality."""
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", Fraction(25), {"crf": "23", "preset": preset})
        stream.codec_context.colorspace = 6  # BT.601, which PyAV converts RGB with.
        for index, image in enumerate(images):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        video.mux(stream.encode())
    return path


def beginning(clip: Path, frames: int | None, folder: Path) -> Path:
    """The clip's first frames, copied without re-encoding; or the clip itself for None."""
    if frames is None:
        return clip
    path = folder / f"{clip.stem}-{frames}{clip.suffix}"
    with av.open(clip) as source, av.open(path, "w") as copy:
        video = source.streams.video[0]
        stream = copy.add_stream_from_template(video, opaque=True)
        for packet in islice((p for p in source.demux(video) if p.size), frames):
            packet.stream = stream
            copy.mux(packet)
    return path


def stills_and_stack(clip: Path, folder: Path) -> tuple[Path, Path]:
    """The clip's frames as a folder of JPEGs, and as an uncompressed TIFF."""
    stills, stack = folder / "stills", folder / "stack.tif"
    stills.mkdir()
    with av.open(clip) as video, tifffile.TiffWriter(stack, bigtiff=True) as pages:
        for index, frame in enumerate(video.decode(video=0)):
            cv2.imwrite(str(stills / f"{index}.jpg"), frame.to_ndarray(format="bgr24"))
            pages.write(frame.to_ndarray(format="rgb24"), contiguous=True)
    return stills, stack
