defaults:
  - override /ansatz@_global_.ansatz: ry

_target_: qsd_flower.quantum.problems.ListedStates
name: zero_plus
priors: null  # equal
copies: 1
states:
  - {name: A, ket: [1, 0]}
  - {name: B, ket: [0.7071067811865476, 0.7071067811865476]}
