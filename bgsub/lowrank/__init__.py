"""Low-rank decompositions of matrices. Nothing here knows about video."""
