defaults:
  - override /ansatz@_global_.ansatz: layered

_target_: qsd_flower.quantum.problems.Psk
name: psk
priors: null  # equal
copies: 1
order: 4  # the number of phases
photons: 1.0  # the mean number in a pulse
