study: faults
title: Aggregation with faulty labs
plot: lines
settings: {device: numpy, repeats: 2000, sigma: 0}
series:
  mean: {method.average: mean}
  median: {method.average: median}
  trimmed: {method.average: trimmed}
panels:
  - columns: [faults.labs, faults.kind]
    rows:
      - [0, flipped_labels]
      - [1, flipped_labels]
      - [2, flipped_labels]
      - [3, flipped_labels]
  - columns: [faults.offset, faults.labs, faults.kind]
    rows:
      - [0, 2, miscalibrated]
      - [0.5, 2, miscalibrated]
      - [1, 2, miscalibrated]
      - [1.5, 2, miscalibrated]
      - [2, 2, miscalibrated]
      - [2.5, 2, miscalibrated]
      - [3, 2, miscalibrated]
note: >-
  Ten labs at σ = 0. On the left some flip their labels; on the right two add an offset to their
  angle.
