"""Gradient estimators, optimizers and the methods made of them. They never see a state."""
