defaults:
  - override /ansatz@_global_.ansatz: real_layered

_target_: qsd_flower.quantum.problems.ListedStates
name: bell_pair
priors: null  # equal
copies: 1
states:
  - {name: "00", ket: [1, 0, 0, 0]}
  - {name: Phi+, ket: [0.7071067811865476, 0, 0, 0.7071067811865476]}
