"""Separate footage that can be read more than once."""

from collections.abc import Generator
from contextlib import closing
from itertools import islice

from bgsub.engine.fit import fit_scene
from bgsub.engine.observer import Observer
from bgsub.engine.scene import Scene
from bgsub.engine.settings import Settings
from bgsub.engine.shots import stretches
from bgsub.errors import InputError
from bgsub.frames import Frame, Picture, Separation, Source
from bgsub.threads import budget, ordered_map

_REFERENCE_FRAMES = 12


def separate_source(
    source: Source, settings: Settings, observer: Observer, *, reference: Source | None = None
) -> Generator[Separation, None, None]:
    """Yield every frame's separation, in order. `reference` shows the empty scene."""
    if settings.method != "rpca":
        from bgsub.engine.whole import separate_whole

        if reference is not None:
            raise InputError(f"--reference works with --method rpca, not {settings.method}")
        yield from separate_whole(source, settings, observer)
        return
    empty = _empty_pictures(reference, source) if reference else []
    with closing(_with_scenes(source, settings, observer, empty)) as pairs:
        yield from ordered_map(
            lambda pair: pair[0].separate(pair[1], settings),
            pairs,
            workers=budget(),
            ahead=budget() + 1,
        )


def _with_scenes(
    source: Source, settings: Settings, observer: Observer, empty: list[Picture]
) -> Generator[tuple[Scene, Frame], None, None]:
    """Pair each frame with the scene that was fitted to its stretch."""
    with closing(stretches(source, observer)) as plan, closing(source.frames()) as frames:
        frame, earlier = next(frames, None), None
        for stretch in plan:
            pictures = [sample.picture for sample in stretch.samples]
            scene = fit_scene(
                pictures,
                settings.sensitivity,
                reference=empty,
                earlier=earlier if stretch.continues else None,
            )
            earlier = scene.separate(stretch.samples[-1], settings).background_picture
            del pictures, stretch.samples[:]  # Most of the memory.
            while frame is not None and stretch.holds(frame):
                yield scene, frame
                frame = next(frames, None)


def _empty_pictures(reference: Source, source: Source) -> list[Picture]:
    """A few pictures from across a reference of the source's size."""
    ours, theirs = source.info, reference.info
    if (theirs.width, theirs.height) != (ours.width, ours.height):
        raise InputError(
            f"{theirs.name}: the reference is {theirs.width}×{theirs.height}, "
            f"but {ours.name} is {ours.width}×{ours.height}"
        )
    step = max(1, (theirs.expected_frames or 0) // _REFERENCE_FRAMES)
    with closing(reference.frames(step)) as frames:
        return [frame.picture for frame in islice(frames, _REFERENCE_FRAMES)]
