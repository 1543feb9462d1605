"""Backgrounds for a camera that moves: from a panorama, or else from neighbouring frames."""
