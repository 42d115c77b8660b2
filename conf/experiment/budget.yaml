study: budget
title: How to split 2,000 shots
plot: lines
settings: {device: numpy, repeats: 2000}
series:
  fedavg: {method: fedavg, method.gradient: two_shot}
  balanced: {method: balanced}
  tomography: {method: tomography}
panels:
  - columns: [clients, samples]
    rows:
      - [2, 500]
      - [5, 200]
      - [10, 100]
      - [20, 50]
      - [50, 20]
      - [100, 10]
  - columns: [sync_every]
    rows:
      - [1]
      - [2]
      - [5]
      - [10]
      - [20]
      - [50]
      - [100]
note: >-
  Every case spends 1,000 samples of 2 shots at σ = 4. On the left they are split among more
  clients, with 5 steps a round; on the right 10 clients aggregate less often. Only balanced and
  tomography know the prior.
