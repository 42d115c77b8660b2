import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import DensityMatrix
from support import pauli_probabilities, random_states

import qsd_flower

READOUT = [[[0.97, 0.03], [0.2, 0.8]], [[0.75, 0.25], [0.05, 0.95]]]


def misread(probabilities):
    return np.einsum("ab,ai,bj->ij", probabilities.reshape(2, 2), *READOUT[::-1]).ravel()


def test_the_exported_circuit_achieves_the_figure_for_this_detector(rng):
    states = dict(zip("abc", random_states(rng, 3, 4, rank=1), strict=True))
    priors = {"a": 0.5, "b": 0.3, "c": 0.2}

    def counts(state, basis):
        drawn = rng.multinomial(20_000, misread(pauli_probabilities(state, basis)))
        return {f"{bits:02b}": int(count) for bits, count in enumerate(drawn)}

    bases = [first + second for first in "XYZ" for second in "XYZ"]
    lab = {label: {basis: counts(rho, basis) for basis in bases} for label, rho in states.items()}
    fit = qsd_flower.fit(lab, priors=priors, setup={"readout": READOUT})
    circuit = qasm2.load(fit.out / "measurement.qasm").remove_final_measurements(False)
    achieved = sum(
        priors[label]
        * misread(DensityMatrix(states[label]).evolve(circuit).probabilities())[int(bits, 2)]
        for bits, label in fit.measurement.outcomes.items()
    )
    detector = fit.summary["detector"]
    assert detector["success_probability"] == pytest.approx(achieved, abs=0.005)
    best = qsd_flower.solve(states, priors).success_probability
    assert fit.success_probability == pytest.approx(best, abs=0.008)
    assert achieved < best - 0.05


def test_one_basis_chooses_the_answers_for_its_detector():
    """Class b is rare. It is the likelier one for a true 1, but not for a 1 that was read."""
    lab = {"a": {"Z": {"0": 7000, "1": 3000}}, "b": {"Z": {"0": 3000, "1": 7000}}}
    setup = {"readout": [[[0.7, 0.3], [0.3, 0.7]]]}
    fit = qsd_flower.fit(lab, priors={"a": 0.8, "b": 0.2}, setup=setup)
    assert set(fit.measurement.outcomes.values()) == {"a"}
    assert fit.summary["detector"]["success_probability"] == pytest.approx(0.8)
    assert fit.success_probability > 0.98
