study: baselines
title: The standard baselines at equal shots
plot: lines
settings: {device: numpy, repeats: 1000}
series:  # rates from benchmarks/tune_rates.py, which the last four baselines have as defaults
  local: {method: local, method.gradient: two_shot, method.optimizer: sgd, method.lr: 0.2}
  fedavg: {method: fedavg, method.gradient: two_shot, method.optimizer: sgd, method.lr: 0.4}
  fedprox: {method: fedprox}
  scaffold: {method: scaffold}
  fedadam: {method: fedadam}
  central: {method: central}
  balanced: {method: balanced}
  tomography: {method: tomography}
panels:
  - columns: [sigma]
    rows:
      - [0]
      - [1]
      - [2]
      - [4]
  - columns: [noise.p]
    rows:
      - [0]
      - [0.1]
      - [0.3]
      - [0.5]
  - columns: [participation]
    rows:
      - [0.2]
      - [0.5]
      - [1.0]
note: >-
  Each panel changes one setting of the paper's job. Every series takes 2 shots a sample, and every
  gradient is two_shot. The baselines' rates were tuned on other states and seeds. Balanced and
  tomography know the prior and the baselines do not, which is most of the gap: the study methods
  shows tomography without it. Central has a round for each sample of a lab.
