defaults:
  - override /ansatz@_global_.ansatz: ry

_target_: qsd_flower.quantum.problems.Psk
name: bpsk
priors: null  # equal
copies: 1
order: 2  # the number of phases
photons: 0.2  # the mean number in a pulse
