"""Operations that every stage shares: the grid, colour, size and registration."""
