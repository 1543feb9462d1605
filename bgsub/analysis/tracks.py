"""What is known of one thing: its shape, where it is and where it is going.

Places are x + iy in the mask's pixels, and speeds are per frame. A size is the root of an area.
"""

import math
from dataclasses import dataclass

from bgsub.analysis.blobs import Blob, Box
from bgsub.frames import Pixels

# How far a thing strays from where it is expected, in its sizes and in its speed. Higher values
# follow sharper turns, and link more wrong blobs.
SPREAD_IN_SIZES, SPREAD_IN_SPEED = 0.2, 0.25
# The same for a thing seen once, whose speed is unknown. It limits how fast a thing can be.
FIRST_SPREAD = 1.2
# The share of each surprise that goes into the velocity, and into an area that grows or shrinks.
# Higher values adapt sooner, and follow more of the mask's noise and of what hides the thing.
AGILITY, GROWTH, SHRINKAGE = 0.3, 0.15, 0.04
# An unseen thing keeps this share of its speed in each frame. More suits things that pass behind
# something, and less those that stop there.
COASTING = 0.95
# The score that proves a track to be a thing. More takes longer, and lets less rain through.
PROOF = 12.0
# Seconds for which a proven thing may go unseen. More bridges longer hidings, and hands more ids
# on to strangers.
PATIENCE = 3.0


@dataclass(eq=False, slots=True)
class Track:
    """`blob` is the thing in the latest frame, if it was seen, and `shape` its last own outline.

    `score` is the sum of what its links were worth, and `mass` that of its contrast, once known.
    `crowd` is the blob that it shares with others in the latest frame, if it does.
    `velocity` is against the scene. `carried` is how far the camera has shifted the scene under it.
    """

    blob: Blob | None
    shape: Blob
    place: complex
    area: float
    last_seen: float
    velocity: complex = 0
    sightings: int = 1
    missed: int = 0
    score: float = 0
    mass: float = 0
    crowd: Blob | None = None
    carried: complex = 0

    @classmethod
    def born(cls, blob: Blob, time: float) -> "Track":
        """The track of a blob that is new."""
        return cls(blob, blob, blob.centre, blob.area, time)

    @property
    def size(self) -> float:
        """The side of a square of its area."""
        return math.sqrt(self.area)

    @property
    def is_proven(self) -> bool:
        """Whether chance would hardly have given its links."""
        return self.score >= PROOF

    @property
    def box(self) -> Box:
        """The box of its shape, where it should be by now."""
        shift = self.place - self.shape.centre
        return self.shape.box.moved(round(shift.real), round(shift.imag))

    @property
    def expected(self) -> Blob:
        """Its shape, where it should be by now."""
        return self.shape.moved(self.place - self.shape.centre)

    @property
    def spread(self) -> float:
        """The standard deviation of its place, in pixels."""
        if self.sightings == 1:
            return FIRST_SPREAD * self.size
        by_speed = SPREAD_IN_SPEED * abs(self.velocity) * math.sqrt(1 + self.missed)
        return 1 + SPREAD_IN_SIZES * self.size * math.pow(1 + self.missed, 0.25) + by_speed

    def is_lost(self, time: float) -> bool:
        """Whether it has gone unseen for too long. The longer it was seen, the longer it may."""
        allowed = self.sightings if self.is_proven else min(2, self.sightings)
        return self.missed >= allowed or time - self.last_seen > PATIENCE

    def predict(self, camera_motion: Pixels | None) -> None:
        """Go on to the next frame, in which it is unseen until `see` is called."""
        if camera_motion is not None:
            x, y, scale = camera_motion.dot([self.place.real, self.place.imag, 1]).tolist()
            shift = complex(x, y) / scale - self.place
            self.place, self.carried = self.place + shift, self.carried + shift
        if self.missed:
            self.velocity *= COASTING
        self.place += self.velocity
        self.blob, self.crowd, self.missed = None, None, self.missed + 1

    def see(self, blob: Blob, time: float, *, fresh: bool = True) -> None:
        """Take a blob for the thing. Only a `fresh` one tells of its shape."""
        # The centre of a thing that is going behind something lags, and must not slow it down.
        agility = max(AGILITY, 1 / self.sightings) * min(1, blob.area / self.area) ** 2
        self.velocity += agility * (blob.centre - self.place) / self.missed
        self.blob, self.place, self.last_seen, self.missed = blob, blob.centre, time, 0
        self.sightings += 1
        if fresh:
            rate = GROWTH if blob.area > self.area else SHRINKAGE
            self.area += max(rate, 2 / (1 + self.sightings)) * (blob.area - self.area)
            self.shape = blob
