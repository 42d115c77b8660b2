# Published values are read off the paper's plot.
study: paper
title: "Figure 1: one client, by its share of class A"
plot: boxes
statistic: median
settings: {device: numpy, repeats: 2000, method: local, clients: 1}
panels:
  - columns: [class_ratio, published]
    rows:
      - [0.05, 0.51]
      - [0.1, 0.42]
      - [0.2, 0.27]
      - [0.3, 0.21]
      - [0.4, 0.15]
      - [0.5, 0.1]
      - [0.6, 0.15]
      - [0.7, 0.21]
      - [0.8, 0.26]
      - [0.9, 0.45]
      - [0.95, 0.5]
note: >-
  Each published median is of 50 repeats.
