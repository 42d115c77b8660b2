# Published values are read off the paper's plot.
study: paper
title: "Figure 2a: one client, σ = 4"
plot: curves
settings: {device: numpy, repeats: 2000, method: local, clients: 1}
panels:
  - columns: [method.lr, published, published_sd]
    rows:
      - [0.1, 0.44, 0.34]
note: >-
  The published mean is of 50 repeats, so its own standard error is about 0.05.
