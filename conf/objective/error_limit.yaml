_target_: qsd_flower.quantum.objectives.limited.ErrorLimit
name: error_limit
limit: 0.01  # the total chance of a wrong answer
