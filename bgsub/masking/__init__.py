"""A frame and its background in, a mask out."""
