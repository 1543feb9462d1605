"""How a job tells its caller what it is doing."""


class Observer:
    """Hears of a job's work, on the thread that asks for frames. Subclass it; this one is deaf."""

    def progress(self, stage: str, done: int, total: int | None) -> None:
        """A stage, such as "learning" or "solving", has advanced."""

    def notice(self, message: str) -> None:
        """Something about the footage that the user should know, such as a cut."""


def view_changes(time: float, causes: str) -> str:
    """The notice of a new shot."""
    change = f"the view changes at about {time:.1f} s ({causes})"
    return f"{change}; the background is learnt anew from there"


class NoticeLog(Observer):
    """Passes everything on to another observer, if there is one, and keeps the notices."""

    def __init__(self, observer: Observer | None) -> None:
        self._observer = Observer() if observer is None else observer
        self.notices: list[str] = []

    def progress(self, stage: str, done: int, total: int | None) -> None:
        self._observer.progress(stage, done, total)

    def notice(self, message: str) -> None:
        self.notices.append(message)
        self._observer.notice(message)
