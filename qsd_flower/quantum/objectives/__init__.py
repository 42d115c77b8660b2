"""The ways to tell states apart: what counts as best, and the proof that a measurement is."""
