"""How often a fit's limit truly holds, and its interval covers the true value.

python benchmarks/limits.py TRIALS SEED [circuits] [private]
"""

import sys

import msgspec
import numpy as np

from qsd_flower.arrays import Array, dagger
from qsd_flower.config.objectives import objective_from
from qsd_flower.errors import InputError
from qsd_flower.inference.assessment import assess
from qsd_flower.inference.circuits import fit_circuit
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.own_files import add_counts
from qsd_flower.inference.release import PrivateFit
from qsd_flower.privacy.settings import Privacy
from qsd_flower.quantum.designs import pauli_bases
from qsd_flower.quantum.objectives.objective import confusion_of

CASES = [  # objective, limit, qubits, labels, white noise, shots a basis
    ("error_limit", 0.05, 1, 2, 0.0, 100),
    ("error_limit", 0.01, 1, 2, 0.0, 10_000),
    ("error_limit", 0.05, 2, 3, 0.1, 1000),
    ("neyman_pearson", 0.05, 1, 2, 0.2, 1000),
    ("neyman_pearson", 0.1, 2, 2, 0.0, 100),
    ("minimax", None, 1, 3, 0.1, 1000),
    ("max_confidence", None, 2, 3, 0.02, 1000),
    ("exclusion", None, 1, 3, 0.1, 100),
]


def random_states(rng: np.random.Generator, size: int, labels: int, noise: float) -> Array:
    kets = rng.normal(size=(labels, size, 2)).view(complex)
    kets /= np.linalg.norm(kets, axis=1, keepdims=True)
    return (1 - noise) * kets @ dagger(kets) + noise * np.eye(size) / size


def trial(rng: np.random.Generator, case: tuple, *, circuits: bool, private: bool) -> list[float]:
    """Whether the limit holds and the interval covers; the true, estimated and best values."""
    name, most, qubits, labels, noise, shots = case
    objective = objective_from({"objective": name})
    if most:
        objective = msgspec.structs.replace(objective, limit=most)
    design, states = pauli_bases(qubits), random_states(rng, 2**qubits, labels, noise)
    chances = design.probabilities(states).clip(0).reshape(labels, -1, 2**qubits)
    table = rng.multinomial(shots, chances / chances.sum(-1, keepdims=True)).reshape(labels, -1)
    counts = Counts(tuple("abc"[:labels]), design, table)
    terms = PrivateFit(Privacy(epsilon=1.0), counts.labels) if private else None
    try:
        fit = assess(
            add_counts([counts], ["lab"], int(rng.integers(1 << 30)), terms), None, objective
        )
    except InputError:
        return [np.nan] * 5
    effects, figure = fit.povm, fit.held_out.figure
    if circuits:
        effects = fit_circuit(fit).candidate.circuit.answer_effects(*effects.shape[:2])
    confusion, limit = confusion_of(effects, states), objective.limit_for(fit.priors)
    value = float(objective.value(confusion, fit.priors))
    holds, covers = (
        not limit or limit.of(confusion) <= most,
        figure.ci95[0] <= value <= figure.ci95[1],
    )
    return [holds, covers, value, figure.value, float(objective.solve(states, fit.priors).value)]


def main() -> None:
    trials, seed = map(int, sys.argv[1:3])
    circuits, private = "circuits" in sys.argv, "private" in sys.argv
    print("case: holds, covers, true value, estimate, optimum; refused")
    for index, case in enumerate(CASES):
        if case[1] or not circuits:
            rng = np.random.default_rng([seed, index])
            rows = np.array(
                [trial(rng, case, circuits=circuits, private=private) for _ in range(trials)]
            )
            print(case, np.nanmean(rows, 0).round(4), np.isnan(rows[:, 0]).sum(), flush=True)


if __name__ == "__main__":
    main()
