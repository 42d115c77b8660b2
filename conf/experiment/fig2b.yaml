# Published values are read off the paper's plot.
study: paper
title: "Figure 2b: ten federated clients, σ = 4"
plot: curves
settings: {device: numpy, repeats: 2000, method: fedavg}
panels:
  - columns: [method.lr, published, published_sd]
    rows:
      - [0.1, 0.118, 0.066]
note: >-
  The published spread is too narrow: the authors' consecutive repeats share nine of their ten
  client datasets, and a few independent repeats are still far off at round 20.
