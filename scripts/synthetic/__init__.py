"""Painted scenes whose foreground and background are known exactly."""
