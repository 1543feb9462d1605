"""The floor: decode a video and write files like bgsub's, with no model.

Usage: VIDEO FOLDER [stacks|cutout], where the default is three videos. The first frame stands for
the background, and the mask and the cut-out are empty, so they cost the least they can.
"""

import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import av
import cv2
import numpy as np

WIDEST = 3840


def planes_of(frame: av.VideoFrame) -> list[np.ndarray]:
    return [
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.reformat(format="yuv420p").planes
    ]


def side_by_side(*pictures: list[np.ndarray]) -> list[np.ndarray]:
    planes = [np.hstack(row) for row in zip(*pictures, strict=True)]
    height, width = planes[0].shape
    if width <= WIDEST:
        return planes
    half = WIDEST // 2, height * WIDEST // width // 2
    return list(map(cv2.resize, planes, [(2 * half[0], 2 * half[1]), half, half]))


def encode(stream: av.VideoStream, planes: list[np.ndarray]) -> None:
    if not stream.codec_context.is_open:
        stream.codec_context.height, stream.codec_context.width = planes[0].shape
    packed = np.concatenate(planes, axis=None).reshape(-1, planes[0].shape[1])
    stream.container.mux(stream.encode(av.VideoFrame.from_numpy_buffer(packed, "yuv420p")))


def videos(frames: Iterator[av.VideoFrame], folder: Path, stack: ExitStack) -> None:
    files = [stack.enter_context(av.open(folder / f"{n}.mp4", "w")) for n in range(3)]
    streams = [file.add_stream("libx264", 25, {"preset": "ultrafast"}) for file in files]
    lanes = [stack.enter_context(ThreadPoolExecutor(1)) for _ in streams]
    pending = deque()
    for index, frame in enumerate(map(planes_of, frames)):
        if index == 0:
            still, black = frame, list(map(np.full_like, frame, (16, 128, 128)))
        pictures = still, black, side_by_side(frame, still, black)
        for lane, stream, picture in zip(lanes, streams, pictures, strict=True):
            pending.append(lane.submit(encode, stream, picture))
        while len(pending) > 12:
            pending.popleft().result()
    for job in pending:
        job.result()
    for stream in streams:
        stream.container.mux(stream.encode())


def stacks(frames: Iterator[av.VideoFrame], folder: Path, stack: ExitStack) -> None:
    import tifffile

    files = [
        stack.enter_context(tifffile.TiffWriter(folder / f"{n}.tif", bigtiff=True)) for n in "LS"
    ]
    for index, frame in enumerate(frames):
        if index == 0:
            still = frame.to_ndarray(format="rgb24")
            images = still, np.ones(still.shape, np.float32)
        for file, image in zip(files, images, strict=True):
            file.write(image, contiguous=True, photometric="rgb")


def cutout(frames: Iterator[av.VideoFrame], folder: Path, stack: ExitStack) -> None:
    file = stack.enter_context(av.open(folder / "cutout.mov", "w"))
    stream = file.add_stream("prores_aw", 25, {"profile": "4"})
    for index, frame in enumerate(frames):
        if index == 0:
            codec = stream.codec_context
            codec.width, codec.height, codec.pix_fmt = frame.width, frame.height, "yuva444p10le"
            codec.thread_type = "FRAME"
            clear = av.VideoFrame.from_ndarray(
                np.zeros((frame.height, frame.width, 4), "u1"), "rgba"
            )
            clear = clear.reformat(format=codec.pix_fmt)
        clear.pts = index
        file.mux(stream.encode(clear))
    file.mux(stream.encode())


def main(video: str, folder: str, kind: str = "videos") -> None:
    with ExitStack() as stack:
        source = stack.enter_context(av.open(video))
        source.streams.video[0].codec_context.thread_type = "AUTO"
        write = {"videos": videos, "stacks": stacks, "cutout": cutout}[kind]
        write(source.decode(video=0), Path(folder), stack)


if __name__ == "__main__":
    main(*sys.argv[1:])
