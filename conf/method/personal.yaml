_target_: qsd_flower.learning.methods.personal.Personal
name: personal
shots: 2  # per sample
