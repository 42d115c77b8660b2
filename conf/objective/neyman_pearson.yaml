_target_: qsd_flower.quantum.objectives.limited.NeymanPearson
name: neyman_pearson
limit: 0.05  # the chance of a false alarm on the first state
