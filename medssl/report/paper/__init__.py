"""What a paper needs of a run, besides its estimates."""
