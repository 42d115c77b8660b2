"""The `qsd-flower` and `flower-simulation` commands."""
