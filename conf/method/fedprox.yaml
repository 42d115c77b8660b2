_target_: qsd_flower.learning.methods.fedprox.FedProx
name: fedprox
lr: 0.4
mu: 0.1  # the pull towards the round's first angles; 0 gives fedavg
gradient: two_shot  # gated, spsa
optimizer: sgd  # adam
shots: 1  # per circuit
average: mean  # median, trimmed
trim: 0.3  # the share of labs that trimmed leaves out
momentum: 0.0  # at the server
