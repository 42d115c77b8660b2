_target_: qsd_flower.quantum.objectives.limited.Unambiguous
name: unambiguous
