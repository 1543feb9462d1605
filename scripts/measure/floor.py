"""The floor: decode a video and write three like bgsub's, with no model. Usage: VIDEO FOLDER

The first frame stands for the background and black for the mask, so they cost the least they can.
"""

import sys
from collections import deque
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


def main(video: Path, folder: Path) -> None:
    with ExitStack() as stack:
        source = stack.enter_context(av.open(video))
        source.streams.video[0].codec_context.thread_type = "AUTO"
        files = [stack.enter_context(av.open(folder / f"{n}.mp4", "w")) for n in range(3)]
        streams = [file.add_stream("libx264", 25, {"preset": "ultrafast"}) for file in files]
        lanes = [stack.enter_context(ThreadPoolExecutor(1)) for _ in streams]
        pending = deque()
        for index, frame in enumerate(map(planes_of, source.decode(video=0))):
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


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
