import json
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Statevector
from support import random_states

from qsd_flower import InputError
from qsd_flower.quantum.ensemble_input import make_ensemble, read_ensemble

OTHER = {"name": "B", "ket": [0, 1]}


def read(text, name="states.yaml"):
    Path(name).write_bytes(text.encode())
    return read_ensemble(Path(name))


def test_every_form_gives_the_same_complex_state():
    Path("r.qasm").write_text('OPENQASM 2.0; include "qelib1.inc"; qreg q[2]; h q[1]; s q[1];')
    from_file = read(
        """
        states:
          - {name: ket, ket: [0.707, 0, "0.707j", 0]}
          - {name: label, label: "r0"}
          - {name: qasm, qasm: r.qasm}
          - name: density
            density: [[0.5, 0, "-0.5j", 0], [0, 0, 0, 0], ["0 + 0.5i", 0, 0.5, 0], [0, 0, 0, 0]]
        """
    )
    circuit = QuantumCircuit.from_qasm_file("r.qasm")
    from_objects = make_ensemble([circuit, Statevector(circuit), DensityMatrix(circuit), "r0"])
    for state in (*from_file.states, *from_objects.states):
        np.testing.assert_allclose(state, DensityMatrix(circuit).data, atol=1e-12)
    np.testing.assert_allclose(from_file.priors, 0.25)


def test_states_rounded_to_three_digits_are_accepted(rng):
    for dimension in (2, 3, 16, 64):
        exact = random_states(rng, 3, dimension, rank=1)
        kets = [np.linalg.eigh(state)[1][:, -1].round(3) for state in exact]
        for states in (kets, [state.round(3) for state in exact]):
            ensemble = make_ensemble(states, [0.333] * 3)
            np.testing.assert_allclose(np.einsum("kii->k", ensemble.states), 1)
            np.testing.assert_allclose(ensemble.states, exact, atol=0.02)
            assert np.linalg.eigvalsh(ensemble.states).min() > -1e-12
            assert ensemble.priors.sum() == pytest.approx(1)


def test_a_file_as_windows_saves_it():
    states = [{"Name": "A", "Prior": "1/4", "KET": [1, 0]}, OTHER | {"prior": "0.75"}]
    text = "\ufeff" + json.dumps({"States": states}, indent=1).replace("\n", "\r\n")
    assert read(text, "STATES.JSON").priors.tolist() == [0.25, 0.75]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"ket": [1, 1]}, "state 'A': a ket must have norm 1"),
        ({"ket": [1, "nan"]}, "state 'A': an entry must be a number"),
        ({"ket": [1, 0, 0]}, "state 'B': dimension 2, but 'A' has 3"),
        ({"ket": [1] + [0] * 64}, "dimension must be 2 to 64"),
        ({"density": [[1, 1], [0, 0]]}, "state 'A': .* Hermitian"),
        ({"density": [[1.5, 0], [0, -0.5]]}, "state 'A': .* negative eigenvalue"),
        ({"density": [[1, 0], [0, 1]]}, "state 'A': .* trace 1"),
        ({"density": [[1, 0], [0, 0, 0]]}, "not square"),
        ({"ket": [1, 0], "label": "0"}, "exactly one of"),
        ({"ket": [1, 0], "priro": 0.5}, "unknown key 'priro'"),
        ({"ket": [1, 0], "prior": 0.5}, "state 'B' has no prior"),
        ({"ket": [1, 0], "name": "B"}, "used twice"),
        ({"label": 10}, "in quotes"),
        ({"label": "0" * 40}, "at most 64"),
        ({"qasm": "absent.qasm"}, "state 'A': .*No such file"),
    ],
)
def test_a_bad_state_is_named(state, message):
    with pytest.raises(InputError, match=message):
        read(json.dumps({"states": [{"name": "A"} | state, OTHER]}), "states.json")


def test_priors_must_sum_to_one():
    with pytest.raises(InputError, match=r"sum to 1, got 1.1 \(A 0.5, B 0.6\)"):
        make_ensemble({"A": "0", "B": "1"}, [0.5, 0.6])


def test_loading_runs_no_code():
    with pytest.raises(InputError, match="cannot be parsed"):
        read("states: !!python/object/apply:os.mkdir [ran]")
    assert not Path("ran").exists()
