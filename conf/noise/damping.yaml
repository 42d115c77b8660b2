damping: 0.0
channels:
  damping: qsd_flower.quantum.noise.AmplitudeDamping
