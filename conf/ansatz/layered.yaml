_target_: qsd_flower.quantum.ansatz.Layered
name: layered
rotations: [rz, ry]
layers: null  # by the number of qubits
ancillas: null  # as few as give each class an outcome
spare: cyclic  # or last
