"""Short circuits that reach a measurement's success on given states."""
