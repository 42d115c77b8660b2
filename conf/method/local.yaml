_target_: qsd_flower.learning.methods.local.Local
name: local
lr: 0.1
gradient: auto  # gated on the paper's problem and two_shot on any other; or spsa
optimizer: adam  # sgd
shots: 1  # per circuit
