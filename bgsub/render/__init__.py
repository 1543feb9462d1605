"""Separations in, pictures for people out."""
