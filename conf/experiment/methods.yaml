study: methods
title: The methods against the shot-noise bound
plot: lines
settings: {device: numpy, repeats: 2000}
series:
  local: {method: local, method.gradient: two_shot}
  fedavg: {method: fedavg, method.gradient: two_shot}
  fedavg, gated: {method: fedavg}
  tomography, prior observed: {method: tomography, prior: observed}
  balanced: {method: balanced}
  tomography: {method: tomography}
panels:
  - columns: [samples]
    rows:
      - [25]
      - [50]
      - [100]
      - [200]
      - [400]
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
note: >-
  Each panel changes one setting of the paper's job. All series take 2 shots a sample but the
  paper's gated estimator, which takes 1.3 to 2. Balanced and tomography know the prior, which is
  where most of their gain comes from: compare tomography without it.
