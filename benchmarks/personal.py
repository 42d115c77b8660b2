"""A lab's true success alone, joined and with its personal measurement, over seeded fits.

Usage: personal.py [FITS] [QUBITS]. Each fit has two new random states, with 10% white noise. The
other labs' states are turned by an angle about a random axis.
"""

import sys

import numpy as np
from qiskit.quantum_info import random_statevector, random_unitary
from scipy.linalg import expm

from qsd_flower.arrays import Array
from qsd_flower.inference.assessment import assess
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.lab_table import assess_at_lab
from qsd_flower.inference.own_files import add_counts
from qsd_flower.quantum.designs import pauli_bases

# The first lab's shots a basis, each other lab's, and the angle in radians.
CASES = [(100, [100] * 3, angle) for angle in (0, 0.2, 0.6)]
CASES += [(30, [3000], angle) for angle in (0, 0.3, 0.8)]


def counted(states: Array, shots: int, rng: np.random.Generator) -> Counts:
    size = states.shape[-1]
    design = pauli_bases(size.bit_length() - 1)
    chances = design.probabilities(states).reshape(2, -1, size)
    return Counts(("a", "b"), design, rng.multinomial(shots, chances).reshape(2, -1))


def trial(size: int, shots: int, others: list[int], angle: float, seed: int) -> list[float]:
    """What alone, joined and personal lose against the optimum; and held out less true."""
    rng = np.random.default_rng([seed, size, shots, round(100 * angle)])
    pure = np.array([random_statevector(size, rng).to_operator().data for _ in "ab"])
    states = 0.9 * pure + 0.1 * np.eye(size) / size
    axis = random_unitary(size, rng).data
    turn = expm(0.5j * angle * axis * np.resize([1, -1], size) @ axis.conj().T)
    labs = [counted(states, shots, rng)]
    labs += [counted(turn @ states @ turn.conj().T, own, rng) for own in others]
    sums = add_counts(labs, list(map(str, range(len(labs)))), seed)
    common, alone = assess(sums, None), assess(add_counts(labs[:1], ["0"], seed), None)
    row, personal = assess_at_lab(common, sums, 0, labs[0], lab=0, seed=seed)
    assert personal and row.personal is not None
    true = [np.einsum("kij,kji", own.povm, states).real / 2 for own in (alone, common, personal)]
    best = 0.5 + np.abs(np.linalg.eigvalsh(states[0] - states[1])).sum() / 4
    return [*(best - own for own in true), row.personal - true[2]]


def main(fits: int = 100, qubits: int = 1) -> None:
    print("| Qubits | Shots a basis | Angle | Alone | Joined | Personal | Held out − true |")
    for shots, others, angle in CASES:
        found = 1000 * np.array([trial(2**qubits, shots, others, angle, s) for s in range(fits)])
        *losses, bias = found.mean(axis=0)
        cells = [qubits, f"{shots} beside {len(others)} × {others[0]:,}", angle]
        cells += [f"{loss:.1f}" for loss in losses]
        cells.append(f"{bias:+.1f} ± {found[:, 3].std() / fits**0.5:.1f}")
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
