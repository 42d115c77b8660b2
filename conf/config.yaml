defaults:
  - method: fedavg
  - ansatz: layered  # each problem overrides this with its own
  - problem: zero_plus
  - objective: min_error
  - dataset: imbalanced
  - noise: depolarizing  # and every other channel in that folder
  - device: aer
  - runtime: inprocess
  - _self_

clients: 10
samples: 100  # per client; one number, or a list with one per client
sync_every: 5  # local steps between aggregations
sigma: 4.0  # spread of the clients' class shares; one number, or a list with one per client
dirichlet: null  # the α of Dirichlet class shares, in place of sigma
class_ratio: null  # the exact share of the first class, in place of sigma; or a list
prior: declared  # or observed; for balanced and tomography
participation: 1.0  # the share of clients asked in a round
dropout: 0.0  # the chance that a simulated lab misses a round, drawn for each repeat
faults:
  labs: 0
  kind: flipped_labels  # or miscalibrated
  offset: 1.0  # radians that a miscalibrated lab adds to every angle
privacy:
  epsilon: null  # differential privacy for one sample; for tomography and fit
  delta: 1.0e-6
  masks: true  # a deployment's server sees only sums
  honest: 0.5  # the share of labs whose noise is enough; the rest may drop out or collude
score_on: null  # noisy (pooled), noiseless or own; noisy, but own for a personal method
fit_ansatz: null  # whether tomography trains the circuit; by default, if you name one
test_shots: null  # per repeat, over all labs, to measure success on a real device; 2,000
problem_declared: null  # whether your device prepares the default problem; true if you name it
repeats: 50  # 1 on a device whose shots are real
max_shots: null  # a budget for the whole run
seed: 0
out: null  # outputs/<date>/<time>
