"""Frames in, backgrounds out."""
