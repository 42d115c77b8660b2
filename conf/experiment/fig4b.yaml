# Published values are read off the paper's plot.
study: paper
title: "Figure 4b: ten federated clients, σ = 4, p = 0.5"
plot: curves
settings: {device: numpy, repeats: 2000, method: fedavg, noise.p: 0.5}
panels:
  - columns: [method.lr, published, published_sd]
    rows:
      - [0.1, 0.285, 0.17]
      - [0.3, 0.285, 0.17]
note: >-
  The settings behind this figure could not be recovered. The published curve falls too fast for
  the learning rate of figure 2, 0.1, so it is shown at 0.3 as well.
