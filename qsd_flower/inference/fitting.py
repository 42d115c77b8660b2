"""An objective's measurement for estimated states, with a limit that holds on held-out shots."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.inference.figures import Evidence, LimitCheck, check_limit
from qsd_flower.inference.support import Frame, best_supported_povm, solver_gap, supported
from qsd_flower.quantum.objectives.confidence import MaxConfidence
from qsd_flower.quantum.objectives.linear import Linear, is_min_error
from qsd_flower.quantum.objectives.objective import Objective

T = TypeVar("T")
TRIES = 12
UNUSED = 0.04  # the share of the margin that a search may leave unused


@dataclass(frozen=True, eq=False)
class Solved:
    """`effects` (n, answers, d, d) are best for `objective` on `states` (n, classes, d, d).

    `shortage` is the factor by which the counts are too few for the limit, if they are.
    """

    objective: Objective
    states: Array
    effects: Array
    shortage: float | None = None


class Undetermined(InputError):
    """The best measurement needs more than the measured rows determine."""


def solve_on_estimates(
    objective: Objective,
    frame: Frame,
    folds: Array,
    states: Array,
    priors: Array,
    score: Callable[[Array], Evidence],
) -> Solved:
    """`states` are from all of `folds`, then from all but each; `score` takes the latter's effects.

    A limit is lowered until the held-out interval ends at the one that was asked for.
    """
    known = frame.known_part(states)
    if not isinstance(objective, Linear):
        known = _blurred(known, _blur(objective, frame, folds))

    def solve(own: Objective) -> Solved:
        if is_min_error(own):
            effects = best_supported_povm(priors[:, None, None] * states, frame)
        else:
            each = np.broadcast_to(priors, known.shape[:2])
            effects = supported(own.solve(known, each, gap=solver_gap(known)).effects, frame)
        if effects is None:
            raise Undetermined
        return Solved(own, known, centred(effects, own, frame))

    def check(solved: Solved) -> LimitCheck | None:
        return check_limit(score(solved.effects[1:]), objective, priors)

    nominal = solve(objective)
    if objective.limit_for(priors) is None or not (first := check(nominal)) or first.holds:
        return nominal
    if not hasattr(objective, "limit"):
        raise InputError(f"objective={objective.name}: a fit needs a setting `limit` to tighten")
    margin = first.ci95[1] - first.value
    shortage = (2 * margin / first.most) ** 2  # at which the margin would be half the limit
    found = largest_within(
        lambda share: solve(msgspec.structs.replace(objective, limit=share * first.most)),
        check,
        first,
    )
    if found is None:
        raise InputError(
            f"these counts are too few to support objective.limit={first.most:g}; take about "
            f"{max(shortage, 2):,.0f} times as many, or raise it"
        )
    return Solved(found.objective, known, found.effects, shortage if margin > first.most else None)


def centred(effects: Array, objective: Objective, frame: Frame) -> Array:
    """In a private fit, move the folds' `effects[1:]` so that their mean is `effects[0]`.

    Each is fitted to half the shots, and only minimum error is flat enough for that not to show.
    """
    if frame.noise is None or is_min_error(objective):
        return effects
    return np.concatenate([effects[:1], effects[1:] + effects[0] - effects[1:].mean(axis=0)])


def largest_within(
    make: Callable[[float], T], check: Callable[[T], LimitCheck | None], first: LimitCheck
) -> T | None:
    """`make` at about the largest share in (0, 1) whose limit holds. `first` is the check at 1.

    The interval's end is taken to be 0 at 0, and to rise. This is the Illinois method.
    """
    slack = UNUSED * min(first.ci95[1] - first.value, first.most)
    goal = first.most - slack / 2
    shares, misses, best, last = [0.0, 1.0], [-goal, first.ci95[1] - goal], None, None
    for _ in range(TRIES):
        step = min(max(misses[0] / (misses[0] - misses[1]), 0.1), 0.9)
        made = make(share := shares[0] + step * (shares[1] - shares[0]))
        own = check(made)
        assert own is not None
        if own.holds:
            best = made
            if own.ci95[1] > first.most - slack:
                break
        side = int(not own.holds)
        misses[1 - side] /= 1 + (side == last)
        shares[side], misses[side], last = share, own.ci95[1] - goal, side
    return best


def _blur(objective: Objective, frame: Frame, folds: Array) -> float:
    """The share of white noise that the counts could hide.

    The likeliest states are often singular by chance. Unblurred, they promise answers that are
    never wrong, and the highest confidence for answers that are almost never given.
    """
    shots = max(float(folds.sum()), 1.0)
    variance = shots + (0 if frame.noise is None else len(folds) * float(frame.noise.sum()))
    scale = frame.design.dimension if isinstance(objective, MaxConfidence) else 1
    return min(scale * variance**0.5 / shots, 0.5)


def _blurred(states: Array, share: float) -> Array:
    """With more than `share` where the known part of a state is not positive."""
    size = states.shape[-1]
    lack = -size * np.linalg.eigvalsh(states).min(initial=0)
    share = (share + lack) / (1 + lack)
    return (1 - share) * states + share * np.eye(size) / size
