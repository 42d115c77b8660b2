_target_: qsd_flower.learning.methods.central.Central
name: central
lr: 0.4
gradient: two_shot  # gated, spsa
optimizer: sgd  # adam
shots: 1  # per circuit
