# Published values are read off the paper's plot.
study: paper
title: "Figure 4a: one client, σ = 4, p = 0.5"
plot: curves
settings: {device: numpy, repeats: 2000, method: local, clients: 1, noise.p: 0.5}
panels:
  - columns: [method.lr, published, published_sd]
    rows:
      - [0.1, 0.65, 0.51]
note: >-
  The settings behind this figure could not be recovered; these are the ones in the paper's text.
  The measured mean is higher than the published one, whose own standard error is about 0.08.
