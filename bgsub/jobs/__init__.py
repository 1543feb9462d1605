"""Whole jobs: each joins a source, an engine and outputs."""
