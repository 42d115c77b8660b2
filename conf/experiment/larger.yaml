# Published values are the authors' (repository roccobb/QFL4QSD, CC0).
study: larger
title: The authors' trine and Bell-pair results
plot: agreement
metric: success_probability
published_repeats: 100
reading_error: 0
settings: {device: numpy, repeats: 500, method.gradient: two_shot}
panels:
  - columns: [method, problem, clients, samples, sync_every, sigma, method.lr, published]
    rows:
      - [fedavg, trine, 10, 50, 10, 4, 0.08, 0.6333]
      - [fedavg, trine, 50, 25, 5, 1, 0.18, 0.6514]
      - [fedavg, bell_pair, 10, 125, 25, 4, 0.05, 0.8344]
      - [fedavg, bell_pair, 50, 25, 5, 1, 0.25, 0.8443]
      - [local, trine, 10, 50, 10, 4, 0.12, 0.5276]
      - [local, trine, 50, 25, 5, 1, 0.07, 0.5584]
      - [local, bell_pair, 10, 125, 25, 4, 0.03, 0.7356]
      - [local, bell_pair, 50, 25, 5, 1, 0.08, 0.7485]
note: >-
  The authors count the trine circuit's fourth outcome as an error. A measurement must answer, so
  here it means the third state, which raises the trine's success. Their learning rates were tuned
  on the seeds that they report.
