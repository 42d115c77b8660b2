"""Hydra, and the typed settings that it composes."""
