"""Circuits chosen for the calibrated noise of one backend."""
