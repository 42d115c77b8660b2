over_rotation: 0.0
channels:
  over_rotation: qsd_flower.quantum.noise.OverRotation
