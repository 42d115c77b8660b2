defaults:
  - override /ansatz@_global_.ansatz: ry

_target_: qsd_flower.quantum.problems.TwoStates
name: two_states
priors: null  # equal
copies: 1
angle: 1.0  # radians between the two states on the Bloch sphere
