_target_: qsd_flower.learning.methods.fedavg.AngleAveraging
name: fedavg
lr: 0.1
gradient: auto  # gated on the paper's problem and two_shot on any other; or spsa
optimizer: adam  # sgd
shots: 1  # per circuit
average: mean  # median, trimmed
trim: 0.3  # the share of labs that trimmed leaves out
momentum: 0.0  # at the server
