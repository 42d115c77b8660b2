_target_: qsd_flower.learning.methods.tomography.Tomography
name: tomography
shots: 2  # per sample
