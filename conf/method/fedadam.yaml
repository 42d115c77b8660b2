_target_: qsd_flower.learning.methods.fedadam.FedAdam
name: fedadam
lr: 0.3  # local
server_lr: 0.2
beta_1: 0.5  # the paper has 0.9, which overshoots in 20 rounds
beta_2: 0.99
tau: 0.001  # added to the root of the mean square move
gradient: two_shot  # gated, spsa
shots: 1  # per circuit
