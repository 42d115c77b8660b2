_target_: qsd_flower.learning.methods.balanced.Balanced
name: balanced
lr: 0.2  # local; it is shared among a round's steps, and shrinks from round to round
server_lr: 1.6  # radians, the length of the first server step
gradient: two_shot  # spsa
shots: 1  # per circuit
