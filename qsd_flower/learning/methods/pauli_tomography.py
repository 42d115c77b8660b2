"""`method=tomography` in the Pauli bases."""

from itertools import product

import numpy as np

from qsd_flower.arrays import Array, chunks, keyed_rng
from qsd_flower.inference.estimation import estimate_states
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.losses import rewarded_states
from qsd_flower.learning.margin import cautious_effects
from qsd_flower.learning.methods.counting import Counting
from qsd_flower.learning.methods.descent import random_angles
from qsd_flower.learning.methods.method import (
    Arrays,
    Learned,
    Replies,
    State,
    Task,
    target_priors,
)
from qsd_flower.learning.methods.noisy_counts import shots_by_setting
from qsd_flower.learning.methods.noisy_states import states_from_noisy
from qsd_flower.learning.methods.pauli_doubt import PauliDoubt
from qsd_flower.quantum import reach
from qsd_flower.quantum.circuit import Circuit, Gate
from qsd_flower.quantum.objectives.linear import is_min_error
from qsd_flower.quantum.optimum import optimal_povm

# (RZ angle, RY angle) that turn the +1 eigenstate of X, Y and Z into |0⟩.
BASIS_ANGLES = [(0, -np.pi / 2), (-np.pi / 2, -np.pi / 2), (0, 0)]
COUNTS_AT_ONCE = 1 << 17


class PauliTomography(Counting):
    """Maximum-likelihood states; then the best POVM for them, or the circuit's best angles."""

    def instruct(self, task: Task, state: State) -> Arrays:
        return {}

    def settings_and_outcomes(self, task: Task) -> tuple[int, int]:
        return 3**task.qubits, 2**task.qubits

    def tally(self, task: Task, batch: Batch, received: Arrays) -> Array:
        return pauli_counts(task, batch, self.shots)

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        counts, new = self.pooled(task, state, replies)
        before = state.get("counts", np.zeros_like(counts))
        seen = state.get("seen", before.sum(axis=(2, 3))) + replies.total("counts").sum(axis=(2, 3))
        new |= {"counts": before + counts, "seen": seen}
        if task.is_private:
            new["shots"] = state.get("shots", 0) + shots_by_setting(replies, self.shots)
            new["noise"] = np.array(state.get("noise", 0) + replies.noise_variance)
            seen = new["shots"].sum(axis=2).clip(1)
        new["priors"] = target_priors(priors, seen)
        return new | _fitted_angles(task, state | new) if task.fit_ansatz else new

    def learned(self, task: Task, state: State) -> Learned:
        if "theta" in state:
            return Learned(angles=state["theta"][None])
        states, priors = _states(task, state), state["priors"]
        parts = chunks(len(states), state["counts"][0].size, COUNTS_AT_ONCE)
        povms = [_effects(task, state, states, part) for part in parts]
        return Learned(povm=np.concatenate(povms), states=states, priors=priors)


def pauli_counts(task: Task, batch: Batch, shots: int) -> Array:
    """(labs, repeats, classes, bases, outcomes)."""
    qubits = task.qubits
    settings = np.array([*product(BASIS_ANGLES, repeat=qubits)], np.float32)[:, ::-1]
    settings = settings.reshape(1, 3**qubits, -1)
    return batch.tally(basis_change(qubits), settings, shots, private=task.is_private)


def _accuracy(shots: Array) -> float:
    """Numerical error is kept to about a hundredth of the statistical one."""
    return 0.01 / np.sqrt(max(shots.reshape(len(shots), -1).sum(axis=1).max(), 1))


def likeliest(counts: Array) -> Array:
    """The states (repeats, classes, 2ⁿ, 2ⁿ) for `counts` (repeats, classes, bases, outcomes)."""
    parts, tolerance = chunks(len(counts), counts[0].size, COUNTS_AT_ONCE), _accuracy(counts)
    return np.concatenate([estimate_states(counts[part], tolerance=tolerance) for part in parts])


def _states(task: Task, state: State) -> Array:
    """The estimates of ρ_k: (repeats, classes, d, d). A qudit's lie in its own subspace."""
    counts, size = state["counts"], task.dimension
    if task.is_private:
        return states_from_noisy(counts, state["shots"], float(state["noise"]), size)
    states = likeliest(counts)[..., :size, :size]
    return states / np.trace(states, axis1=2, axis2=3).real.clip(1e-12)[..., None, None]


def _effects(task: Task, state: State, states: Array, part: slice) -> Array:
    """For a `part` of the repeats."""
    priors, states, gap = (
        state["priors"][part],
        states[part],
        _accuracy(state.get("shots", state["counts"])) / 10,
    )
    if is_min_error(task.objective):
        return optimal_povm(priors[..., None, None] * states, gap=gap)
    shots = state["shots"][part].clip(0) if task.is_private else state["counts"][part].sum(axis=3)
    doubt = PauliDoubt(task.qubits, states, shots, float(state.get("noise", 0)))

    def replicas() -> list[Array]:
        others = (state | {"counts": counts, "shots": shots} for counts in doubt.other_counts())
        return [_states(task, other) for other in others]

    return cautious_effects(task.objective, states, priors, doubt.margin, gap, replicas)


def _fitted_angles(task: Task, state: State) -> State:
    """An ascent from the last round's angles; in the first and last, from random ones too."""
    done = int(state.get("fits", 0)) + 1
    tries = reach.STARTS if done == 1 or done >= task.rounds else 0
    starts = random_angles((tries, *task.angles_shape), keyed_rng(0, "starts", round_=done))
    if "theta" in state:
        starts = np.concatenate([state["theta"][None], starts])
    weighted = rewarded_states(task.objective, _states(task, state), state["priors"])
    tolerance = 2 * _accuracy(state.get("shots", state["counts"]))
    theta, _ = reach.best_angles(task.circuit, weighted, starts, tolerance=tolerance)
    return {"theta": theta, "fits": np.array(done)}


def basis_change(qubits: int) -> Circuit:
    """RZ then RY on each qubit, all of which are measured."""
    gates = [
        Gate(name, (qubit,), parameter=2 * qubit + index)
        for qubit in range(qubits)
        for index, name in enumerate(["rz", "ry"])
    ]
    return Circuit(qubits, qubits, tuple(gates), tuple(range(qubits)), tuple(range(2**qubits)))
