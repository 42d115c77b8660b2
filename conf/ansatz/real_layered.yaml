# The circuit of the authors' extended study.
_target_: qsd_flower.quantum.ansatz.Layered
name: real_layered
rotations: [ry]
layers: 6
ancillas: null
spare: last
