"""The objectives as a user would solve them with CVXPY or toqito, and the rows that time them."""

from collections.abc import Callable, Iterator
from functools import partial

import cvxpy as cp
import numpy as np
from measure import Row, against, seconds
from scipy.linalg import eigh

from qsd_flower.arrays import Array
from qsd_flower.quantum.objectives.confidence import MaxConfidence
from qsd_flower.quantum.objectives.limited import ErrorLimit, NeymanPearson, Unambiguous
from qsd_flower.quantum.objectives.linear import Costs, Exclusion
from qsd_flower.quantum.objectives.minimax import Minimax
from qsd_flower.quantum.objectives.objective import Objective

GAP = 1e-6
AGREEMENT = 1e-5
SECONDS_AT_MOST = 20
SOLVERS = {
    "SCS": {"eps": GAP, "time_limit_secs": SECONDS_AT_MOST},
    "CLARABEL": {"tol_gap_abs": GAP, "tol_gap_rel": GAP, "tol_feas": GAP},
}


def chance(state: Array, effect: cp.Expression) -> cp.Expression:
    return cp.real(cp.sum(cp.multiply(state.T, effect)))


def povm(count: int, size: int) -> tuple[list, list]:
    effects = [cp.Variable((size, size), hermitian=True) for _ in range(count - 1)]
    effects.append(np.eye(size) - sum(effects))
    return effects, [effect >> 0 for effect in effects]


def minimax(objective: Objective, states: Array, priors: Array) -> cp.Problem:
    effects, rules = povm(*states.shape[:2])
    return cp.Problem(cp.Maximize(cp.min(cp.hstack(list(map(chance, states, effects))))), rules)


def linear(objective: Objective, states: Array, priors: Array) -> cp.Problem:
    effects, rules = povm(*states.shape[:2])
    costs = np.einsum("k,kj,kab->jab", priors, objective.table(len(states)), states)
    return cp.Problem(cp.Minimize(sum(map(chance, costs, effects))), rules)


def limited(objective: Objective, states: Array, priors: Array) -> cp.Problem:
    effects, rules = povm(objective.answers(len(states)), states.shape[1])
    gain, mistakes = (
        sum(map(chance, np.einsum("kj,kab->jab", table, states), effects))
        for table in (objective.gains(priors), objective.limit_for(priors).weights)
    )
    return cp.Problem(cp.Maximize(gain), [*rules, mistakes <= objective.limit])


def in_subspaces(bases: list[Array], gains: list[Array]) -> cp.Problem:
    weights = [cp.Variable((basis.shape[1],) * 2, hermitian=True) for basis in bases]
    effects = [
        basis @ weight @ basis.conj().T for basis, weight in zip(bases, weights, strict=True)
    ]
    rules = [weight >> 0 for weight in weights] + [np.eye(len(bases[0])) - sum(effects) >> 0]
    return cp.Problem(cp.Maximize(sum(map(chance, gains, effects))), rules)


def unambiguous(objective: Objective, states: Array, priors: Array) -> cp.Problem:
    values, vectors = np.linalg.eigh(states.sum(axis=0) - states)
    kernels = [basis[:, small] for basis, small in zip(vectors, values < 1e-12, strict=True)]
    return in_subspaces(kernels, priors[:, None, None] * states)


def max_confidence(objective: Objective, states: Array, priors: Array) -> cp.Problem:
    """Its value is the chance of a conclusive answer."""
    mean = np.tensordot(priors, states, 1)
    surest = [eigh(state, mean)[1][:, -1:] for state in states]
    return in_subspaces([v / np.linalg.norm(v) for v in surest], [mean] * len(states))


def with_cvxpy(pose: Callable, solver: str, *problem: object) -> float:
    return pose(*problem).solve(solver, **SOLVERS[solver])


def with_toqito(objective: Objective, states: Array, priors: Array) -> float:
    from toqito.state_opt import state_distinguishability, state_exclusion

    if isinstance(objective, Exclusion):
        return state_exclusion(list(states), list(priors))[0]
    kets = list(np.linalg.eigh(states)[1][..., -1])
    return state_distinguishability(kets, list(priors), "unambiguous", primal_dual="primal")[0]


def row(name: str, objective: Objective, pose: Callable, states: Array, priors: Array) -> Row:
    size, problem = states.shape[-1], (objective, states, priors)
    ours = partial(objective.solve, states, priors, gap=GAP)
    found = ours()
    if abs(found.bound - found.value) > GAP:
        raise RuntimeError(f"{name} is not proven")
    value = found.value
    if pose is max_confidence:
        value = 1 - np.einsum("k,kab,ba", priors, states, found.effects[-1]).real
    # At dimension 32 a dense interior-point solver takes minutes.
    dense = size < 32 or pose in (unambiguous, max_confidence)
    rivals = {key: partial(with_cvxpy, pose, key, *problem) for key in list(SOLVERS)[: 1 + dense]}
    if dense and name in ("exclusion", "unambiguous, pure"):
        rivals["toqito"] = partial(with_toqito, *problem)
    times = {}
    for key, rival in rivals.items():
        answers = []
        taken = seconds(lambda rival=rival, answers=answers: answers.append(rival()))
        if abs(answers[0] - value) < AGREEMENT or taken > SECONDS_AT_MOST:
            times[key] = min(taken, seconds(rival, 2)) if taken < 0.5 else taken
    if not times:
        raise RuntimeError(f"no baseline agrees on {name}")
    best = min(times, key=times.get)
    case = f"`{name}`, {len(states)} × {size}, against {best}"
    return against(case, times[best], seconds(ours, 3), target=10 if size >= 16 else 2)


def rows(random_states: Callable, rng: np.random.Generator) -> Iterator[Row]:
    for size in (4, 16, 32):
        costs = (rng.uniform(0.2, 1, (4, 4)) * (1 - np.eye(4))).tolist()
        for name, objective, pose, count, rank in [
            ("minimax", Minimax(), minimax, 4, size),
            ("error_limit", ErrorLimit(limit=0.02), limited, 4, size),
            ("neyman_pearson", NeymanPearson(limit=0.05), limited, 2, size),
            ("exclusion", Exclusion(), linear, 4, size),
            ("costs", Costs(costs=costs), linear, 4, size),
            ("max_confidence", MaxConfidence(), max_confidence, 4, size),
            ("unambiguous", Unambiguous(), unambiguous, 2, size // 2),
            ("unambiguous, pure", Unambiguous(), unambiguous, size, 1),
        ]:
            states = np.array(random_states(count, size, rank))
            yield row(name, objective, pose, states, rng.dirichlet(np.full(count, 20)))
