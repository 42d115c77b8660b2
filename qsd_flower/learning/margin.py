"""The best measurement for estimated states, with a margin that keeps a limit on the true ones."""

from collections.abc import Callable

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.limited import Limited
from qsd_flower.quantum.objectives.objective import Objective, confusion_of
from qsd_flower.quantum.synthesis.candidate import Candidate
from qsd_flower.quantum.synthesis.goals import circuits_for
from qsd_flower.quantum.synthesis.shortest import dilate

ONE_SIDED_Z95 = 1.645
SOLVES = 3
# For W (repeats, classes, d, d), how far Σ_k Tr(W_k ρ_k) may lie above its estimate, at 95%.
Margin = Callable[[Array], Array]


def cautious_effects(
    objective: Objective,
    states: Array,
    priors: Array,
    margin: Margin,
    gap: float,
    replicas: Callable[[], list[Array]] = list,
) -> Array:
    """Effects (repeats, answers, d, d), for `states` (repeats, classes, d, d).

    The margin depends on the measurement, so the limit is lowered in a few steps. What a step
    leaves above the limit goes to the answer that is never a mistake, and the best step counts.
    A measurement also fits its estimates' noise. `replicas` of them show by how much.
    """
    effects = objective.solve(states, priors, gap=gap).effects
    if (limit := objective.limit_for(priors)) is None:
        return effects
    weights = np.broadcast_to(limit.weights, (*priors.shape, effects.shape[1]))
    safe = np.zeros_like(effects[0])
    safe[weights.sum(axis=(0, 1)).argmin()] = np.eye(states.shape[-1])

    def margin_of(effects: Array) -> Array:
        return margin(np.einsum("rkj,rjab->rkab", weights, effects))

    optimism = [
        limit.of(
            confusion_of(objective.solve(one, priors, gap=gap).effects - effects, states - one)
        )
        for one in replicas()
    ]
    widening = 1 + np.mean(optimism or [np.zeros(())], axis=0).clip(0) / margin_of(effects).clip(
        1e-9
    )
    best, record = effects.copy(), np.full(len(states), -np.inf)
    for left in reversed(range(SOLVES)):
        estimate = limit.of(confusion_of(effects, states))
        highest = estimate + widening * margin_of(effects)
        room = limit.most / highest.clip(1e-300)
        kept = safe + room.clip(max=1)[:, None, None, None] * (effects - safe)
        value = objective.value(confusion_of(kept, states), priors)
        score = -value if objective.is_minimised else value
        best[score > record], record = kept[score > record], np.maximum(score, record)
        if not left or not isinstance(objective, Limited):
            break
        lowered = np.maximum(limit.most - (highest - estimate), estimate * room.clip(max=1) / 2)
        effects = objective.solve_within(states, priors, lowered.clip(1e-9), gap=gap).effects
    return best


def learned_circuit(
    objective: Objective, states: Array, priors: Array, effects: Array
) -> Candidate:
    """A search would spend the margin below a limit, so such `effects` are made exactly."""
    if objective.limit_for(priors):
        return Candidate(dilate(effects), np.nan, searched=False)
    return circuits_for(objective, states, priors, effects)[-1]
