defaults:
  - override /ansatz@_global_.ansatz: real_layered

_target_: qsd_flower.quantum.problems.ListedStates
name: bb84
priors: null  # equal
copies: 1
states:
  - {name: "0", ket: [1, 0]}
  - {name: "1", ket: [0, 1]}
  - {name: "+", ket: [0.7071067811865476, 0.7071067811865476]}
  - {name: "-", ket: [0.7071067811865476, -0.7071067811865476]}
