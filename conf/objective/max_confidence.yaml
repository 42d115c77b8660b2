_target_: qsd_flower.quantum.objectives.confidence.MaxConfidence
name: max_confidence
