"""The files that `bgsub run` writes. Each takes in the same separations, one frame at a time."""

from bgsub.frames import Separation


class Output:
    """Gets `write` for each frame and then `finish`; and `close` whatever happens."""

    def write(self, separation: Separation) -> None:
        """Take in the next frame."""
        raise NotImplementedError

    def finish(self, end: float) -> None:
        """Complete the files. The last frame lasts until `end`, in seconds."""

    def close(self) -> None:
        """Let go of threads and files, finished or not."""
