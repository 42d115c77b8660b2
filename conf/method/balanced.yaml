_target_: qsd_flower.learning.methods.balanced.Balanced
name: balanced
lr: 1.0  # the local steps of the first round add up to this times the mean gradient
server_lr: 1.45  # radians, the length of the first server step
gradient: two_shot  # spsa
shots: 1  # per circuit
