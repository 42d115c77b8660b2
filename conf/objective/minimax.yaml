_target_: qsd_flower.quantum.objectives.minimax.Minimax
name: minimax
