import json
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Statevector
from support import CHECKOUT, random_states

from qsd_flower import InputError, solve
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


PAIR = "states:\n- {name: A, ket: [1, 0]}\n- {name: B, ket: [0.6, 0.8j]}\n"


@pytest.mark.parametrize("priors", ["[0.9, 0.1]", "{B: 1/10, A: 9e-1}"])
def test_priors_at_the_top_count(priors):
    ensemble = read(f"description: a pair\nPriors: {priors}\n{PAIR}")
    helstrom = (1 + np.sqrt(1 - 4 * 0.9 * 0.1 * 0.6**2)) / 2
    assert solve(ensemble).success_probability == pytest.approx(helstrom)
    assert read_ensemble(Path("states.yaml"), [0.2, 0.8]).priors.tolist() == [0.2, 0.8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIR + "prior: [0.9, 0.1]", "unknown key 'prior'"),
        (PAIR + "ket: [0, 1]", "unknown key 'ket'"),
        (PAIR + PAIR, "line 4: the key 'states' is repeated"),
        (PAIR + PAIR.replace("states", "States"), "the key 'states' is repeated"),
        (PAIR + "- name: C\n  label: r\n  name: D\n  label: l", "line 6: the key 'name'"),
        (PAIR + "- {ket: [0, 1], Ket: [1, 0]}", "the key 'ket' is repeated"),
        (PAIR + "- {label: r, prior: 1}\npriors: [0, 0, 1]", "not both"),
        (PAIR + "priors: {A: 0.5, C: 0.5}", "no label 'C'"),
        (PAIR + "priors: [[0.5], [0.5]]", "a prior must be from 0 to 1"),
    ],
)
def test_no_key_or_state_vanishes(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_no_key_vanishes_from_a_mapping():
    with pytest.raises(InputError, match="unknown key 'c'"):
        make_ensemble({"states": ["0", "1"], "C": "+"})
    with pytest.raises(InputError, match="'A' has a second name, 'C'"):
        make_ensemble({"A": {"name": "C", "label": "0"}, "B": "1"})


def test_names_and_labels_stay_as_typed():
    names = ("001", "010", "yes", "1e3", "1.10", "null")
    ensemble = read("states:" + "".join(f"\n- {{name: {name}, label: 010}}" for name in names))
    assert ensemble.labels == names
    np.testing.assert_allclose(ensemble.states[0], DensityMatrix.from_label("010").data)
    text = '{"states": [{"name": 1.10, "ket": [0.6, 0.8]}, {"name": 1e3, "label": "0"}]}'
    assert read(text, "states.json").labels == ("1.10", "1e3")


def test_a_problems_file_is_an_ensemble_file():
    trine = read_ensemble(CHECKOUT / "conf/problem/trine.yaml")
    assert solve(trine).success_probability == pytest.approx(2 / 3)
