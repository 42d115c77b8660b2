_target_: qsd_flower.learning.methods.scaffold.Scaffold
name: scaffold
lr: 0.8  # local
server_lr: 0.5  # times the labs' mean move
gradient: two_shot  # gated, spsa
shots: 1  # per circuit
