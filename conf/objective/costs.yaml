_target_: qsd_flower.quantum.objectives.linear.Costs
name: costs
costs: null  # a row for each true label, and a column for each answer
