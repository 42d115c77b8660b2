"""What a fit achieves on the labs' own calibrated detectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.figures import Estimate, LimitCheck, check_limit, slopes
from qsd_flower.inference.fitting import Solved, centred, largest_within
from qsd_flower.inference.holdout import HeldOut, estimate
from qsd_flower.inference.support import Frame
from qsd_flower.quantum.detector import Reading, best_reading, joint_confusion
from qsd_flower.quantum.objectives.linear import Linear
from qsd_flower.quantum.objectives.objective import Objective, confusion_of, weighted_states
from qsd_flower.quantum.optimum import made_positive

REWEIGHTINGS = 14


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
    confusion: Array, frame: Frame, solved: Solved, folds: Array, priors: Array, asked: Objective
) -> Detection:
    """`solved` is for all shots, and then for all but each of `folds`."""
    states, answers = solved.states, solved.effects.shape[1]
    sign, limit = -1 if asked.is_minimised else 1, asked.limit_for(priors)
    gains = sign * slopes(asked, np.full((len(priors), answers), 1 / answers), priors)

    def read(rewards: Array) -> Reading:
        weighted = weighted_states(rewards, states)
        return best_reading(made_positive(weighted)[0], solved.effects, confusion)

    def is_determined(effects: Array) -> bool:
        return bool(np.abs(frame.known_part(effects) - effects).max() < 1e-4)

    def check(own: Reading) -> LimitCheck | None:
        if not is_determined(effects := centred(own.povms(answers), asked, frame)):
            raise InputError(
                "these bases cannot show that the limit holds with this detector; measure the rest"
            )
        return check_limit(HeldOut(frame, effects[1:], folds), asked, priors)

    reading = read(gains)
    if limit and (first := check(reading)) and not first.holds:
        within = largest_within(lambda s: read(s * gains - (1 - s) * limit.weights), check, first)
        if not within or asked.value(confusion_of(within.povms(answers), states)[0], priors) < 1e-6:
            raise InputError(
                f"with this detector's readout errors and these counts, we find no change of basis "
                f"that answers within objective.limit={limit.most:g}; raise it, or take more shots"
            )
        reading = within
    elif not limit and not isinstance(asked, Linear):
        reading = _reweighted(reading, read, gains, asked, states, priors)
    noisy = centred(reading.povms(answers), asked, frame)
    held_out = estimate(frame, noisy[1:], folds, priors, asked) if is_determined(noisy) else None
    return Detection(reading, float(asked.value(confusion_of(noisy, states)[0], priors)), held_out)


def _reweighted(
    best: Reading,
    read: Callable[[Array], Reading],
    rewards: Array,
    objective: Objective,
    states: Array,
    priors: Array,
) -> Reading:
    """Move the rewards towards the value's slopes in ever smaller steps, and keep the best."""
    sign, answers = -1 if objective.is_minimised else 1, rewards.shape[-1]
    confusion = confusion_of(best.povms(answers), states)
    highest = sign * objective.value(confusion, priors)
    for step in 0.4 * 0.7 ** np.arange(REWEIGHTINGS):
        rewards = (1 - step) * rewards + step * sign * slopes(objective, confusion, priors)
        own = read(rewards)
        confusion = confusion_of(own.povms(answers), states)
        value = sign * objective.value(confusion, priors)
        wins, highest = (value > highest)[:, None], np.maximum(value, highest)
        unitaries = np.where(wins[..., None], own.unitaries, best.unitaries)
        best = Reading(unitaries, np.where(wins, own.answers, best.answers), own.confusion)
    return best
