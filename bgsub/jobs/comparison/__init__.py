"""The parts of `bgsub compare`."""
