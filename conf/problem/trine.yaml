defaults:
  - override /ansatz@_global_.ansatz: real_layered

_target_: qsd_flower.quantum.problems.ListedStates
name: trine
priors: null  # equal
copies: 1
states:
  - {name: T0, ket: [1, 0]}
  - {name: T1, ket: [0.5, 0.8660254037844386]}
  - {name: T2, ket: [-0.5, 0.8660254037844386]}
