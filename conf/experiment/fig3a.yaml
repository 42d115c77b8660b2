# Published values are read off the paper's plot.
study: paper
title: "Figure 3a: one balanced client, by noise"
plot: boxes
statistic: median
settings: {device: numpy, repeats: 2000, method: local, clients: 1, sigma: 0}
panels:
  - columns: [noise.p, published]
    rows:
      - [0, 0.12]
      - [0.05, 0.17]
      - [0.1, 0.15]
      - [0.3, 0.21]
      - [0.5, 0.29]
note: >-
  The settings behind this figure could not be recovered; these are the ones in the paper's text.
