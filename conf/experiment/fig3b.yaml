# Published values are read off the paper's plot.
study: paper
title: "Figure 3b: one imbalanced client, by noise"
plot: boxes
statistic: median
settings: {device: numpy, repeats: 2000, method: local, clients: 1, sigma: 4}
panels:
  - columns: [noise.p, published]
    rows:
      - [0, 0.37]
      - [0.05, 0.41]
      - [0.1, 0.41]
      - [0.3, 0.55]
      - [0.5, 0.71]
note: >-
  The settings behind this figure could not be recovered; these are the ones in the paper's text.
