defaults:
  - override /ansatz@_global_.ansatz: layered

_target_: qsd_flower.quantum.problems.Labels
name: labels
priors: null  # equal
labels: []  # what your device prepares, as in [a,b]
dimension: 2
