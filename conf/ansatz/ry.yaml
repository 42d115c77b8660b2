_target_: qsd_flower.quantum.ansatz.OneQubit
name: ry
rotations: [ry]
