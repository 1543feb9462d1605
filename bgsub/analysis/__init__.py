"""Masks in, answers out."""
