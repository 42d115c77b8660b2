_target_: qsd_flower.quantum.objectives.linear.MinError
name: min_error
