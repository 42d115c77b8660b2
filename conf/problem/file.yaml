defaults:
  - override /ansatz@_global_.ansatz: layered

_target_: qsd_flower.quantum.problems.EnsembleFile
name: file
priors: null  # the file's
copies: 1
file: null
