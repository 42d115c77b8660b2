_target_: qsd_flower.learning.methods.fedadam.FedAdam
name: fedadam
lr: 1.0  # local
server_lr: 0.2
beta_1: 0.5  # tuned for 20 rounds; the paper has 0.9
beta_2: 0.99
tau: 0.001  # added to the root of the mean square move
gradient: two_shot  # gated, spsa
shots: 1  # per circuit
