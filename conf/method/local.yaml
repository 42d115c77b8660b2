_target_: qsd_flower.learning.methods.local.Local
name: local
lr: 0.1
gradient: gated  # two_shot, spsa
optimizer: adam  # sgd
shots: 1  # per circuit
