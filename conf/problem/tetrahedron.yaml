defaults:
  - override /ansatz@_global_.ansatz: layered

_target_: qsd_flower.quantum.problems.ListedStates
name: tetrahedron
priors: null  # equal
copies: 1
states:
  - {name: S0, ket: [1, 0]}
  - {name: S1, ket: [0.5773502691896258, 0.816496580927726]}
  - {name: S2, ket: [0.5773502691896258, "-0.408248290463863+0.7071067811865476j"]}
  - {name: S3, ket: [0.5773502691896258, "-0.408248290463863-0.7071067811865476j"]}
