readout_0: 0.0  # the chance of reading 1 for 0
channels:
  readout_0: qsd_flower.quantum.noise.MisreadZero
