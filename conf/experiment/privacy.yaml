study: privacy
title: The price of privacy
plot: lines
settings: {device: numpy, repeats: 2000, method: tomography}
series:
  no noise: {privacy.epsilon: null}
  masks: {privacy.masks: true}
  no masks: {privacy.masks: false}
panels:
  - columns: [privacy.epsilon]
    rows:
      - [0.1]
      - [0.25]
      - [0.5]
      - [1]
      - [2]
      - [4]
      - [10]
note: >-
  The paper's problem: 10 labs, σ = 4 and 2,000 shots. Under masks any five labs' noise is enough;
  without them each lab adds all of it. The number of releases follows from ε.
