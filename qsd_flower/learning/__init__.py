"""Local data, gradient estimators, optimizers, state estimation and the methods made of them."""
