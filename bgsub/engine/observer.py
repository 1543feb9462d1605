"""How an engine tells its caller what it is doing."""


class Observer:
    """Hears of an engine's work, on the thread that asks for frames. This one ignores it."""

    def progress(self, stage: str, done: int, total: int | None) -> None:
        """Work that comes before the next frame, such as "learning" or "solving", has advanced."""

    def notice(self, message: str) -> None:
        """Something about the footage that the user should know, such as a cut."""
