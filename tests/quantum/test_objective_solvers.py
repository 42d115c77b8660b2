from math import factorial

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import eigh, null_space, orth
from support import random_states

from qsd_flower.quantum.objectives.confidence import MaxConfidence
from qsd_flower.quantum.objectives.curves import roc, success_against_error
from qsd_flower.quantum.objectives.limited import ErrorLimit, NeymanPearson, Unambiguous
from qsd_flower.quantum.objectives.linear import Costs, Exclusion
from qsd_flower.quantum.objectives.minimax import Minimax


def pure(*kets):
    return np.array([np.outer(ket, np.conj(ket)) / np.vdot(ket, ket).real for ket in kets])


def pair(overlap):
    return pure([1, 0], [overlap * np.exp(0.7j), np.sqrt(1 - overlap**2)])


def chances(effects, states):
    return np.array([[np.trace(effect @ state).real for effect in effects] for state in states])


def proven(objective, states, priors):
    """Solves, and checks the measurement, its limit, its value and its gap."""
    priors = np.array(priors, float)
    found = objective.solve(states, priors)
    effects, table = found.effects, chances(found.effects, states)
    assert len(effects) == objective.answers(len(states))
    assert np.abs(effects - effects.conj().swapaxes(1, 2)).max() < 1e-10
    assert np.linalg.eigvalsh(effects).min() > -1e-10
    assert np.abs(effects.sum(axis=0) - np.eye(states.shape[-1])).max() < 1e-10
    if isinstance(objective, NeymanPearson):
        assert table[0, 1] <= objective.limit + 1e-10
    if isinstance(objective, ErrorLimit | Unambiguous):
        error = priors @ (table[:, :-1].sum(axis=1) - table.diagonal())
        assert error <= getattr(objective, "limit", 0) + 1e-10
    assert found.value == pytest.approx(objective.value(table, priors), rel=1e-7, abs=1e-7)
    shortfall = (found.bound - found.value) * (-1 if objective.is_minimised else 1)
    assert -1e-12 <= shortfall < 1e-6 * max(1, abs(found.value))
    return found


def every_objective(classes, limits=(0.0, 1e-9, 0.03, 1.0)):
    costs = np.random.default_rng(classes).uniform(-1, 3, (classes, classes)).tolist()
    kinds = [ErrorLimit, NeymanPearson] if classes == 2 else [ErrorLimit]
    limited = [kind(limit=limit) for kind in kinds for limit in limits]
    return [Minimax(), Exclusion(), Costs(costs=costs), Unambiguous(), MaxConfidence(), *limited]


def with_cvxpy(states, bases, goal):
    """The highest `goal(confusion)`, which also gives rules; effect j lies in `bases[j]`."""
    weights = [cp.Variable((basis.shape[1],) * 2, hermitian=True) for basis in bases]
    effects = [b @ weight @ b.conj().T for b, weight in zip(bases, weights, strict=True)]
    effects.append(np.eye(states.shape[-1]) - sum(effects))
    table = cp.bmat(
        [[cp.real(cp.sum(cp.multiply(s.T, effect))) for effect in effects] for s in states]
    )
    value, rules = goal(table)
    rules += [matrix >> 0 for matrix in (*weights, effects[-1])]
    return cp.Problem(cp.Maximize(value), rules).solve("SCS", eps=1e-8)


@pytest.mark.filterwarnings("ignore:.*nested list")
@pytest.mark.parametrize(("count", "size", "rank"), [(2, 4, 2), (3, 3, 2), (3, 7, 2)])
def test_random_complex_rank_deficient_states_agree_with_cvxpy(count, size, rank):
    rng = np.random.default_rng(size)
    states, priors = np.array(random_states(rng, count, size, rank)), rng.dirichlet([5] * count)
    costs, free = rng.uniform(0, 4, (count, count)), [np.eye(size)] * count
    mean = np.tensordot(priors, states, 1)
    kernels = [null_space(states.sum(axis=0) - state, 1e-10) for state in states]

    def right(table):
        return sum(prior * table[k, k] for k, prior in enumerate(priors))

    def conclusive(table):
        return cp.sum(priors @ table[:, :-1])

    cases = [
        (Minimax(), free[1:], lambda t: (cp.min(cp.diag(t)), [])),
        (Exclusion(), free[1:], lambda t: (-right(t), [])),
        (
            Costs(costs=costs.tolist()),
            free[1:],
            lambda t: (-cp.sum(priors @ cp.multiply(costs, t)), []),
        ),
        (ErrorLimit(limit=0.02), free, lambda t: (right(t), [conclusive(t) - right(t) <= 0.02])),
    ]
    if count == 2:
        cases.append((NeymanPearson(limit=0.05), free[1:], lambda t: (t[1, 1], [t[0, 1] <= 0.05])))
    if kernels[0].size:
        cases.append((Unambiguous(), kernels, lambda t: (right(t), [])))
    for objective, bases, goal in cases:
        expected = with_cvxpy(states, bases, goal) * (-1 if objective.is_minimised else 1)
        assert proven(objective, states, priors).value == pytest.approx(expected, abs=1e-5)

    span = orth(mean, 1e-10)
    inside = span.conj().T @ np.array([*(priors[:, None, None] * states), mean]) @ span
    spectra = [eigh(weighted, inside[-1]) for weighted in inside[:-1]]
    surest = [orth(span @ vectors[:, values > values[-1] - 1e-9]) for values, vectors in spectra]
    found = proven(MaxConfidence(), states, priors)
    assert found.value == pytest.approx(priors @ [values[-1] for values, _ in spectra], abs=1e-7)
    most = with_cvxpy(states, surest, lambda t: (conclusive(t), []))
    assert 1 - np.trace(mean @ found.effects[-1]).real == pytest.approx(most, abs=1e-5)


@pytest.mark.parametrize(("prior", "overlap"), [(0.5, 0.6), (0.3, 0.4), (0.1, 0.8)])
def test_unambiguous_meets_ivanovic_dieks_peres_and_jaeger_shimony(prior, overlap):
    both = overlap**2 <= prior / (1 - prior)
    expected = (
        1 - 2 * overlap * np.sqrt(prior * (1 - prior)) if both else (1 - prior) * (1 - overlap**2)
    )
    found = proven(Unambiguous(), pair(overlap), [prior, 1 - prior])
    assert found.value == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("order", "photons"), [(3, 0.5), (8, 1.0), (8, 0.1), (16, 0.05), (16, 6)])
def test_symmetric_coherent_states_meet_chefles_barnett(order, photons):
    poisson = [np.exp(-photons) * photons**n / factorial(n) for n in range(3 * 48)]
    weights = np.reshape(poisson, (-1, order)).sum(axis=0)
    phases = np.exp(2j * np.pi * np.outer(range(order), range(order)) / order)
    states, priors = pure(*(np.sqrt(weights) * phases)), np.full(order, 1 / order)
    expected = order * weights.min()
    assert proven(Unambiguous(), states, priors).value == pytest.approx(expected, abs=1e-7)
    expected = np.sqrt(weights).sum() ** 2 / order
    assert proven(Minimax(), states, priors).value == pytest.approx(expected, abs=1e-7)
    proven(ErrorLimit(limit=0.01), states, priors)


def test_the_curves_of_two_pure_states_have_their_closed_forms():
    overlap = 0.6
    errors, successes = success_against_error(pair(overlap), np.full(2, 0.5))
    assert errors[[0, -1]] == pytest.approx([0, 0.1], abs=1e-5)
    assert successes == pytest.approx((np.sqrt(errors) + np.sqrt(1 - overlap)) ** 2, abs=1e-4)
    alarms, detections = roc(pair(overlap))
    angle = np.minimum(np.arcsin(np.sqrt(alarms)) + np.arccos(overlap), np.pi / 2)
    assert detections == pytest.approx(np.sin(angle) ** 2, abs=1e-4)


@pytest.mark.parametrize(
    ("states", "priors"),
    [
        (pure([1, 0], [0, 1], [1, 1], [1, -1]), [0.25] * 4),
        (pure([1, 1j, 0], [1, 1j, 0]), [0.3, 0.7]),
        (np.array([np.eye(6) / 6] * 3), [0.2, 0.3, 0.5]),
        (0.9 * np.eye(2) / 2 + 0.1 * pair(0.5), [0.9, 0.1]),
        (pure([1, 0, 1j], [1, 1, 0], [0, 1, 2]), [0.4, 0.6, 0]),
        (pure(*np.eye(6)), [1 / 6] * 6),
    ],
)
def test_degenerate_problems_are_proven(states, priors):
    for objective in every_objective(len(states)):
        proven(objective, states, priors)


@pytest.mark.parametrize(("count", "size"), [(2, 3), (3, 5)])
def test_a_batch_of_unequal_ranks_is_solved_like_its_problems(count, size):
    rng = np.random.default_rng(3)
    states = np.array([random_states(rng, count, size, rank) for rank in (1, 2, 3, size)])
    priors = rng.dirichlet([4] * count, 4)
    for objective in every_objective(count, [0.05]):
        whole = objective.solve(states.reshape(2, 2, *states.shape[1:]), priors.reshape(2, 2, -1))
        each = [proven(objective, *one).value for one in zip(states, priors, strict=True)]
        assert whole.value.ravel() == pytest.approx(np.array(each), abs=1e-6)
        assert whole.gap.max() < 1e-6


@pytest.mark.parametrize(("count", "size"), [(2, 3), (3, 3), (3, 6)])
def test_no_measurement_earns_more_of_the_rewards(count, size):
    rng = np.random.default_rng(4)
    states, priors = np.array(random_states(rng, count, size)), rng.dirichlet([4] * count)
    for objective in [Minimax(), *every_objective(count, [0.05])[5:]]:
        found = proven(objective, states, priors)
        free = [np.eye(size)] * (len(found.effects) - 1)
        best = with_cvxpy(states, free, lambda t, r=found.rewards: (cp.sum(cp.multiply(r, t)), []))
        earned = (found.rewards * chances(found.effects, states)).sum()
        assert earned == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1e8])
def test_costs_of_any_scale_give_the_same_measurement(scale):
    rng = np.random.default_rng(5)
    states, costs = np.array(random_states(rng, 3, 3, 2)), rng.uniform(0, 2, (3, 3))
    plain, scaled = (
        proven(Costs(costs=(factor * costs).tolist()), states, [0.2, 0.3, 0.5]).value
        for factor in (1, scale)
    )
    assert scaled / scale == pytest.approx(plain, abs=1e-7)


@pytest.mark.parametrize(("count", "size"), [(2, 2), (3, 6)])
def test_estimates_that_are_not_quite_positive_are_solved(count, size):
    rng = np.random.default_rng(6)
    states = 1.1 * np.array(random_states(rng, count, size, 1)) - 0.1 * np.eye(size) / size
    for objective in (Minimax(), Exclusion(), *every_objective(count, [0.02])[5:]):
        proven(objective, states, np.full(count, 1 / count))


def test_an_answer_that_is_never_given_counts_as_a_blind_guess():
    table, priors = np.array([[0.6, 0, 0.4], [0.1, 0, 0.9]]), np.array([0.25, 0.75])
    assert MaxConfidence().value(table, priors) == pytest.approx(0.25 * 2 / 3 + 0.75**2)
