"""Frames in, separations out."""
