"""The live window. It is Tk's, since OpenCV's hangs in a process that has loaded PyAV."""

import math
import time
import tkinter as tk
from collections.abc import Callable
from functools import partial
from tkinter import font

from bgsub.errors import BgsubError
from bgsub.frames import Picture, Pixels, Separation
from bgsub.imaging.pictures import resize
from bgsub.jobs.live import Recording

PANELS = ("Input", "Background", "Mask")
DARK, BAR, BUTTON, HOVER = "#14171c", "#1e232b", "#2e3540", "#414b5a"
TEXT, FAINT, RED, AMBER = "#e8ebf0", "#9aa4b2", "#ff5c5c", "#ffc14d"
GAP = 12  # Pixels around each panel.
PANEL_WIDTHS = (320, 640)  # At the start: small pictures are enlarged, and large ones shrunk.
REFRESH = 1 / 30  # Seconds between pictures, at least.
# The window rests this many times as long as drawing took, to leave the cores to the recording.
REST = 2
NOTE_SECONDS = 3
COUNTDOWN = 5  # Seconds to step out of view.
OFFER_SECONDS = 20  # The countdown is offered over the picture for so long.


class Window:
    """Shows a recording's latest frame, and passes the keys on to it."""

    def __init__(self, root: tk.Tk, recording: Recording, is_over: Callable[[], bool]) -> None:
        self._root, self._recording, self._is_over = root, recording, is_over
        self._shown: Separation | None = None
        self._size = (0, 0)
        self._note, self._note_until, self._back_until = "", 0.0, 0.0
        self._font = font.nametofont("TkDefaultFont")
        self._caption = self._font.metrics("linespace") + GAP // 2

        root.title(f"bgsub live: {recording.camera.info.name}")
        root.protocol("WM_DELETE_WINDOW", self._quit)
        self._build_bar()
        self._build_panels()

    def run(self) -> None:
        """Return when the recording is over."""
        self._root.after_idle(self._refresh)
        self._root.mainloop()
        self._photos.clear()  # Tk's objects must be let go of on its own thread.
        self._root.destroy()

    def _build_bar(self) -> None:
        bar = tk.Frame(self._root, background=BAR, padx=GAP, pady=GAP * 2 // 3)
        bar.pack(side="bottom", fill="x")
        controls: list[tuple[str, tuple[str, ...], Callable[[], None]]] = [
            ("Q  Quit", ("q", "Q", "Escape", "Control-c"), self._quit),
            ("+  More", ("plus", "equal", "KP_Add", "Up"), partial(self._tune, 1)),
            ("−  Less", ("minus", "KP_Subtract", "Down"), partial(self._tune, -1)),
            ("R  Relearn", ("r", "R"), self._relearn),
            ("E  Empty room", ("e", "E"), partial(self._recording.relearn, COUNTDOWN)),
            ("S  Snapshot", ("s", "S", "space"), self._snapshot),
        ]
        for text, keys, action in controls:
            self._add_button(bar, text, keys, action)
        self._state = tk.Label(bar, background=BAR, anchor="w")
        self._state.pack(side="left")
        self._status = tk.Label(bar, background=BAR, anchor="w", width=1)
        self._status.pack(side="left", fill="x", expand=True, padx=GAP)

    def _add_button(
        self, bar: tk.Frame, text: str, keys: tuple[str, ...], action: Callable[[], None]
    ) -> None:
        """A label, since macOS gives real buttons its own colours."""
        button = tk.Label(
            bar, text=text, background=BUTTON, foreground=TEXT, padx=10, pady=4, cursor="hand2"
        )
        button.pack(side="right", padx=(GAP // 2, 0))
        button.bind("<Button-1>", lambda _: action())
        button.bind("<Enter>", lambda _: button.configure(background=HOVER))
        button.bind("<Leave>", lambda _: button.configure(background=BUTTON))
        for key in keys:
            self._root.bind(f"<{key}>", lambda _: action())

    def _build_panels(self) -> None:
        root, (width, height) = self._root, self._recording.camera.full_size
        room = 0.9 * root.winfo_screenwidth(), 0.7 * root.winfo_screenheight()
        wanted = min(max(width, PANEL_WIDTHS[0]), PANEL_WIDTHS[1]) / width
        zoom = min(wanted, self._zoom(*room, columns=3))
        self._canvas = tk.Canvas(
            root, background=DARK, highlightthickness=0,
            width=max(3 * PANEL_WIDTHS[0], 3 * round(width * zoom)) + 4 * GAP,
            height=round(height * zoom) + self._caption + 2 * GAP,
        )  # fmt: skip
        self._canvas.pack(fill="both", expand=True)
        self._canvas.bind("<Configure>", lambda event: self._arrange(event.width, event.height))
        self._guide = tk.Label(self._canvas, background=AMBER, foreground=DARK, padx=GAP, pady=6)
        self._guide.bind("<Button-1>", lambda _: self._recording.relearn(COUNTDOWN))
        self._photos = [tk.PhotoImage(master=root) for _ in PANELS]
        root.minsize(2 * PANEL_WIDTHS[0], PANEL_WIDTHS[0] // 2)

    def _zoom(self, room_across: float, room_down: float, columns: int) -> float:
        """How much the pictures can be enlarged, in a grid of so many columns."""
        width, height = self._recording.camera.full_size
        rows = -(-len(PANELS) // columns)
        across = (room_across - GAP) / columns - GAP
        down = (room_down - GAP) / rows - GAP - self._caption
        return min(across / width, down / height)

    def _arrange(self, *room: int) -> None:
        """Centre the panels, in the grid that makes them largest."""
        columns = max((3, 2, 1), key=partial(self._zoom, *room))
        zoom = self._zoom(room[0], room[1], columns)
        width, height = (max(2, round(side * zoom)) for side in self._recording.camera.full_size)
        across, down = width + GAP, height + GAP + self._caption
        top = (room[1] - -(-len(PANELS) // columns) * down + GAP) // 2
        self._canvas.delete("all")
        for place, (name, photo) in enumerate(zip(PANELS, self._photos, strict=True)):
            row, column = divmod(place, columns)
            in_row = min(columns, len(PANELS) - row * columns)
            x, y = (room[0] - in_row * across + GAP) // 2 + column * across, top + row * down
            self._canvas.create_text(x, y, text=name, anchor="nw", fill=FAINT, font=self._font)
            y += self._caption
            self._canvas.create_rectangle(x - 1, y - 1, x + width, y + height, outline=BUTTON)
            self._canvas.create_image(x, y, image=photo, anchor="nw")
            photo.configure(width=width, height=height)
        self._size, self._shown = (width, height), None

    def _refresh(self) -> None:
        if self._is_over():
            self._root.quit()
            return
        began, latest = time.perf_counter(), self._recording.latest
        try:
            if latest is not None and latest is not self._shown and all(self._size):
                self._draw(latest)
            self._describe(latest.time if latest else 0)
            self._show_guide(latest.time if latest else 0)
            self._root.update_idletasks()
        finally:
            spent = time.perf_counter() - began
            self._root.after(round(1000 * max(REFRESH - spent, REST * spent)), self._refresh)

    def _draw(self, separation: Separation) -> None:
        self._shown = separation
        mask = Picture((separation.mask,))
        pictures = separation.frame_picture, separation.background_picture, mask
        for photo, picture in zip(self._photos, pictures, strict=True):
            photo.configure(data=_netpbm(resize(picture, *self._size).array()))

    def _describe(self, seconds: float) -> None:
        recording, outage = self._recording, self._recording.camera.outage
        clock = f"{int(seconds // 60):02}:{int(seconds % 60):02}"
        if time.monotonic() < self._note_until:
            status, colour = self._note, TEXT
        elif outage:
            status, colour = f"{outage.cause[0].upper()}{outage.cause[1:]}; waiting", AMBER
        else:
            status = (
                f"{recording.rate:.1f} frames/s     {recording.camera.dropped} dropped     "
                f"sensitivity {recording.sensitivity:.2f}"
            )
            colour = FAINT
        self._status.configure(text=status, foreground=colour)
        self._state.configure(
            text=f"{'NO SIGNAL' if outage else '● REC'}  {clock}",
            foreground=AMBER if outage else RED,
        )

    def _show_guide(self, seconds: float) -> None:
        """Offer the countdown, then show it large enough to read from across the room."""
        room, text, size = self._recording.room, "", 32
        if (left := room.step_out) is not None:
            text = f"Step out of view: {math.ceil(left)}" if left > 0 else "Stay out: learning"
            self._back_until = seconds + NOTE_SECONDS
        elif room.is_known and seconds < self._back_until:
            text = "Come back"
            if self._guide["text"] != text:
                self._root.bell()  # Whoever is out of view may not see the screen either.
        elif not room.is_known and seconds < OFFER_SECONDS:
            text = "In the picture? Press E and step out, so that the room is learnt empty"
            size = 12
        self._guide.configure(text=text, font=(self._font.actual("family"), size))
        if text:
            self._guide.place(relx=0.5, rely=1, y=-2 * GAP, anchor="s")
        else:
            self._guide.place_forget()

    def _tell(self, note: str) -> None:
        self._note, self._note_until = note, time.monotonic() + NOTE_SECONDS

    def _quit(self) -> None:
        self._recording.camera.stop()
        self._tell("Completing the files")

    def _relearn(self) -> None:
        self._recording.relearn()
        self._tell("Learning the background anew")

    def _tune(self, steps: int) -> None:
        self._recording.change_sensitivity(steps)
        self._note_until = 0

    def _snapshot(self) -> None:
        if shown := self._shown or self._recording.latest:
            try:
                self._tell(f"Saved {self._recording.snapshot(shown)}")
            except BgsubError as error:
                self._tell(str(error))


def _netpbm(image: Pixels) -> bytes:
    """A gray or RGB image in the format that Tk reads fastest."""
    kind = 5 if image.ndim == 2 else 6
    return b"P%d %d %d 255\n" % (kind, image.shape[1], image.shape[0]) + image.tobytes()
