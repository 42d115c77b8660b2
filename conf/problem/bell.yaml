defaults:
  - override /ansatz@_global_.ansatz: layered

_target_: qsd_flower.quantum.problems.ListedStates
name: bell
priors: null  # equal
copies: 1
states:
  - {name: Phi+, ket: [0.7071067811865476, 0, 0, 0.7071067811865476]}
  - {name: Phi-, ket: [0.7071067811865476, 0, 0, -0.7071067811865476]}
  - {name: Psi+, ket: [0, 0.7071067811865476, 0.7071067811865476, 0]}
  - {name: Psi-, ket: [0, 0.7071067811865476, -0.7071067811865476, 0]}
