dephasing: 0.0
channels:
  dephasing: qsd_flower.quantum.noise.Dephasing
