"""States, noise, circuits and the optimal measurement."""
