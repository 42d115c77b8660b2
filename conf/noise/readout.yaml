readout: 0.0
channels:
  readout: qsd_flower.quantum.noise.ReadoutError
