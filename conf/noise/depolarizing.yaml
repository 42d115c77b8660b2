p: 0.0
channels:
  p: qsd_flower.quantum.noise.Depolarizing
