_target_: qsd_flower.quantum.ansatz.OneQubit
name: rotation
rotations: [rz, ry]  # a third angle would only turn the measured axis about itself
