_target_: qsd_flower.quantum.objectives.linear.Exclusion
name: exclusion
