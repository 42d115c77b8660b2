readout_1: 0.0  # the chance of reading 0 for 1
channels:
  readout_1: qsd_flower.quantum.noise.MisreadOne
