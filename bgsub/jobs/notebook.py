"""Keep what an engine notices, for a summary."""

from bgsub.engine.observer import Observer


class Notebook(Observer):
    """Passes everything on to another observer, and keeps the notices."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.notices: list[str] = []

    def progress(self, stage: str, done: int, total: int | None) -> None:
        self._observer.progress(stage, done, total)

    def notice(self, message: str) -> None:
        self.notices.append(message)
        self._observer.notice(message)
