"""What a fit achieves on the labs' own calibrated detectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.holdout import Estimate, estimate_success
from qsd_flower.inference.support import Frame
from qsd_flower.quantum.detector import Reading, best_reading, joint_confusion
from qsd_flower.quantum.optimum import made_positive, success_probability


@dataclass(frozen=True, eq=False)
class Detection:
    """The first of `reading` is fitted to all shots. `held_out` is None if they cannot score it."""

    reading: Reading
    in_sample: float
    held_out: Estimate | None


def mean_confusion(
    readouts: Sequence[Sequence[Array] | None], shots: Sequence[float]
) -> Array | None:
    """The labs' detectors, weighted by their shots; one with no calibration counts as perfect."""
    declared = {lab: joint_confusion(own) for lab, own in enumerate(readouts) if own}
    if not declared:
        return None
    perfect = np.eye(len(next(iter(declared.values()))))
    return np.average([declared.get(lab, perfect) for lab in range(len(shots))], 0, shots)


def assess_detector(
    confusion: Array, frame: Frame, weighted: Array, povms: Array, folds: Array, priors: Array
) -> Detection:
    """`weighted` and `povms` are from all shots, and then from all but each of `folds`."""
    reading = best_reading(made_positive(frame.known_part(weighted))[0], povms, confusion)
    noisy = reading.povms(len(priors))
    held_out = None
    if np.abs(frame.known_part(noisy) - noisy).max() < 1e-4:
        held_out = estimate_success(frame, noisy[1:], folds, priors)
    return Detection(reading, float(success_probability(noisy[0], weighted[0])), held_out)
