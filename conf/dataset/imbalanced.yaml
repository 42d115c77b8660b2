_target_: qsd_flower.simulation.dataset.Imbalanced
name: imbalanced  # by sigma, dirichlet or class_ratio
