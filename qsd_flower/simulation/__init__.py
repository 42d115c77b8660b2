"""The true states, noise, datasets and faults of a simulation, and its evaluator."""
