"""Every form of table gives the effects that its rows were counted with."""

import json
from functools import reduce
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.quantum_info import Statevector, random_unitary
from support import pauli_probabilities, random_states

from qsd_flower import InputError
from qsd_flower.inference.holdout import split
from qsd_flower.inference.readers.labs import load_counts

BASES, SINGLE = "label,basis,outcome,count", "label,projector,count"
SHOTS = 10**8
FLIPS = [[[0.98, 0.02], [0.15, 0.85]], [[0.9, 0.1], [0.03, 0.97]]]


def write(header, rows, name="lab.csv"):
    rows = rows.split() if isinstance(rows, str) else [",".join(map(str, row)) for row in rows]
    Path(name).write_text("\n".join([header, *rows]))
    return name


def read(header, rows, setup=None, calibration=None):
    return load_counts(write(header, rows), setup, calibration)


def assert_explained(counts, state):
    """The rows that were measured hold SHOTS · Tr(Eρ)."""
    design, (table,) = counts.design, counts.table
    measured = design.totals(table) > 0
    expected = design.probabilities(np.asarray(state))
    np.testing.assert_allclose(table[measured] / SHOTS, expected[measured], atol=1e-5)


def passed(state, ket):
    return round(SHOTS * (np.conj(ket) @ state @ ket).real)


@pytest.mark.parametrize(
    "spell",
    [
        lambda basis, k: k,
        lambda basis, k: hex(k),
        lambda basis, k: f"{k:b}",
        lambda basis, k: "".join(
            {"X": "DA", "Y": "RL", "Z": "HV"}[letter][int(bit)]
            for letter, bit in zip(basis, f"{k:03b}", strict=True)
        ),
    ],
    ids=["integer", "hex", "stripped", "letters"],
)
def test_outcomes_in_any_spelling(rng, spell):
    (state,) = random_states(rng, 1, 8)
    rows = [
        ("A", basis, spell(basis, k), round(SHOTS * p))
        for basis in ("XYZ", "YZZ", "ZXY")
        for k, p in enumerate(pauli_probabilities(state, basis))
    ]
    assert_explained(read(BASES, rows), state)


@pytest.mark.parametrize("padded", [True, False])
def test_an_unmeasured_qubit_is_summed_over_or_absent(rng, padded):
    (state,) = random_states(rng, 1, 8)
    rows = []
    for basis in ("IYX", "YIZ", "XII", "ZYX"):
        for k, p in enumerate(pauli_probabilities(state, basis.replace("I", "Z"))):
            bits = [b for b, c in zip(f"{k:03b}", basis, strict=True) if padded or c != "I"]
            rows.append(("A", basis, "".join(bits), round(SHOTS * p)))
    counts = read(BASES, rows)
    assert_explained(counts, state)
    assert [factor.shape[-1] for factor in counts.design.effects.factors] == [2, 2, 2]


def test_named_bases_of_a_qutrit_and_a_qubit_combine(rng):
    (state,) = random_states(rng, 1, 6)
    kets = {"tilt": random_unitary(2, seed=rng).data, "F1": random_unitary(3, seed=rng).data}
    setup = {"subsystems": [2, 3], "bases": {"F1": kets["F1"]}}
    setup["bases"]["tilt"] = dict(zip(["up", "down"], kets["tilt"], strict=True))
    rows = [
        ("A", f"{name} tilt", f"{level} {side}", passed(state, np.kron(left[level], right)))
        for name, left in [("F1", kets["F1"]), ("Z", np.eye(3))]
        for level, (side, right) in product(range(3), setup["bases"]["tilt"].items())
    ]
    assert_explained(read(BASES, rows, setup), state)


def test_an_entangled_basis_joins_pauli_bases_and_rounding_is_repaired(rng):
    (state,), kets = random_states(rng, 1, 4), random_unitary(4, seed=rng).data
    rows = [("A", "U", k, passed(state, ket)) for k, ket in enumerate(kets)]
    shares = pauli_probabilities(state, "YX")
    rows += [("A", "YX", f"{k:02b}", round(SHOTS * p)) for k, p in enumerate(shares)]
    assert_explained(read(BASES, rows, {"bases": {"U": kets}}), state)
    design = read(BASES, rows, {"bases": {"U": kets.round(3)}}).design
    np.testing.assert_allclose(design.combine(np.ones(8)), 2 * np.eye(4), atol=1e-12)


@pytest.mark.parametrize(
    ("rows", "setup", "filled"),
    [
        ("A,Z,0,5 A,Z,2E+00,7", None, [5, 0, 7]),
        ("A,Z,3,5 A,Z,10,7", None, [0, 0, 0, 5, *[0] * 6, 7]),
        ("A,Z,1,5 A,Z,10,7", {"dimension": 12}, [0, 5, *[0] * 8, 7, 0]),
        ("A,ZZ,2,5 A,ZZ,10,7", {"subsystems": [3, 3]}, [0, 0, 5, 7, *[0] * 5]),
    ],
)
def test_levels_of_a_qudit(rows, setup, filled):
    assert read(BASES, rows, setup).table.tolist() == [filled]


def test_letters_are_qiskits_states_unless_the_setup_redefines_them(rng):
    (state,) = random_states(rng, 1, 4)
    for labels, setup in [
        ("01+-rl", None),
        ("01+-lr", {"projectors": {"R": [0.707, "-0.707j"], "L": [0.707, "0.707j"]}}),
    ]:
        rows = [
            ("A", a + b, passed(state, Statevector.from_label(one + other).data))
            for (a, one), (b, other) in product(zip("HVDARL", labels, strict=True), repeat=2)
        ]
        assert_explained(read(SINGLE, rows, setup), state)


def jones(hwp, qwp):
    """The textbook matrices, for fast axes at these degrees from horizontal."""
    h, (c, s) = np.radians(2 * hwp), (np.cos(np.radians(qwp)), np.sin(np.radians(qwp)))
    half = np.array([[np.cos(h), np.sin(h)], [np.sin(h), -np.cos(h)]])
    mixed = (1 - 1j) * s * c
    return half, np.array([[c * c + 1j * s * s, mixed], [mixed, s * s + 1j * c * c]])


@pytest.mark.parametrize(
    ("plates", "bra"),
    [
        ({}, lambda h, q: np.matmul(*jones(h, q))[0]),
        ({"first": "hwp"}, lambda h, q: np.matmul(*jones(h, q)[::-1])[0]),
        ({"port": "V"}, lambda h, q: np.matmul(*jones(h, q))[1]),
        ({"axis": "slow"}, lambda h, q: np.matmul(*jones(h + 90, q + 90))[0]),
        ({"towards": "A"}, lambda h, q: np.matmul(*jones(-h, -q))[0]),
        ({"unit": "radians"}, lambda h, q: np.matmul(*jones(*np.degrees([h, q])))[0]),
    ],
)
def test_wave_plates_follow_the_jones_calculus(rng, plates, bra):
    (state,) = random_states(rng, 1, 4)
    rows = [
        ("A", *a, passed(state, np.kron(bra(*a[2:]), bra(*a[:2])).conj()))
        for a in rng.uniform(-90, 90, (20, 4))
    ]
    assert_explained(read("label,HWP 1,QWP 1,HWP 2,QWP 2,count", rows, {"plates": plates}), state)


def test_a_total_of_angles_and_counts_is_no_label(caplog):
    assert read("label,hwp,count", "A,0,3 A,45,4 Total,45,7").labels == ("A",)
    assert "line 4" in caplog.text


def test_six_qubits_stay_a_product():
    counts = read(SINGLE, "A,HVDARL,3 A,LRADVH,4")
    assert [factor.shape for factor in counts.design.effects.factors] == [(2, 2, 2)] * 6


@pytest.mark.parametrize("route", ["matrices", "file", "named"])
def test_readout_error_is_inside_the_effects(rng, route):
    (state,), joint = random_states(rng, 1, 4), reduce(np.kron, map(np.array, FLIPS[::-1]))
    rows = [
        ("A", basis, f"{k:02b}", round(SHOTS * p))
        for basis in ("XY", "ZX")
        for k, p in enumerate(pauli_probabilities(state, basis) @ joint)
    ]
    Path("bench").mkdir()
    seen = [(f"{i:b}", f"{j:b}", round(1e4 * p)) for (i, j), p in np.ndenumerate(joint)]
    write("prepared,outcome,count", seen, "bench/cal.csv")
    Path("bench/setup.json").write_text(json.dumps({"readout": "cal.csv"}))
    given = {
        "matrices": ({"readout": FLIPS},),
        "file": (None, "bench/cal.csv"),
        "named": ("bench/setup.json",),
    }
    counts = read(BASES, rows, *given[route])
    np.testing.assert_allclose(counts.readout, FLIPS)
    assert_explained(counts, state)


def test_probabilities_and_rates_become_counts():
    shares = read("label,basis,outcome,probability,shots", "A,Z,0,0.29,100 A,Z,1,71%,100")
    assert shares.table.tolist() == [[0, 0, 0, 0, 29, 71]]
    header = "label,projector,rate_khz,exposure_ms,accidentals"
    rates = read(header, "A,H,2,500,0.01 A,V,0.5,2000,0.02")
    assert rates.table.tolist() == [[1000, 1000]]
    np.testing.assert_allclose(rates.design.exposure, [[0.25, 1]])
    np.testing.assert_allclose(rates.design.background, [[5, 40]])


def test_fractions_are_neither_lost_nor_rounded_up(rng):
    counts = read(BASES, "A,Z,0,80.4 A,Z,1,0.7 B,Z,0,49.6 B,Z,1,50.2")
    folds = split(counts.table, rng)
    np.testing.assert_allclose(folds.sum(axis=0)[:, 4:], [[80.4, 0.7], [49.6, 50.2]])


@pytest.mark.parametrize(
    ("header", "rows", "setup", "message"),
    [
        (BASES, "A,Z,1,5 A,Z,10,7", None, "bits or a level"),
        (BASES, "A,ZZZZ,1,5 A,ZZZZ,10,7", None, "bits or an integer"),
        (BASES, "A,ZI,1,5 A,ZZ,1,7 A,ZZ,10,7", None, "a place for each I"),
        (BASES, "A,X,1,5 A,Z,2,7", None, "line 3: Z has the outcome 2"),
        (BASES, "A,X,H,5", None, "eigenstates' letters"),
        (BASES, "A,ZZZZZZZ,1,5", None, "at most 6 qubits"),
        (BASES, "A,SIC,1,5", None, "bases of a setup file"),
        (BASES, "A,Z,0,0.8 A,Z,1,0.2", None, "like probabilities"),
        (BASES, "A,Z,0,80.5 A,Z,1,19.5", None, "like percentages"),
        (SINGLE, "A,H,0.8 A,V,0.2", None, "like probabilities"),
        ("label,basis,outcome,probability", "A,Z,0,1", None, "column named shots"),
        ("label,basis,outcome,probability,n", "A,Z,0,.6,10", None, "sum to 0.6"),
        ("label,projector,rate", "A,H,1", None, "column named seconds"),
        ("label,hwp,qwp,count", "A,0.3927,0.7854,9", None, "may be radians"),
        ("label,hwp0,hwp2,count", "A,0,45,9", None, "number the plates"),
        (SINGLE, "A,H,1", {"readout": FLIPS[:1]}, "applies to whole bases"),
        (BASES, "A,Z,0,1", {"readout": FLIPS}, "dimension 2 × 2, the counts have 2"),
        (BASES, "A,Z,0,1", {"readout": [np.transpose(FLIPS[0])]}, "transpose"),
        (BASES, "A,Z,0,1", {"readout": [[[0.5, 0.5]] * 2]}, "cannot tell"),
        (BASES, "A,Z,0,1", {"basis": {}}, "unknown key 'basis'"),
        (BASES, "A,Z,0,1", {"plates": {"order": 1}}, "unknown field order"),
        (BASES, "A,Z,0,1", {"bases": {"T": [[1, 0], [0.1, 0.99]]}}, "'T'.* sum to the identity"),
        (BASES, "A,Z,0,1", {"projectors": {"P": [1, 1]}}, "'P'.* at most 1, got 2"),
        (BASES, "A,Z,0,1", {"projectors": {"P": [[1, 1], [0, 0]]}}, "'P'.* Hermitian"),
    ],
)
def test_what_is_ambiguous_or_unphysical_is_refused_with_its_cause(header, rows, setup, message):
    with pytest.raises(InputError, match=message):
        read(header, rows, setup)


def test_a_dataframe_reads_like_its_file():
    name = write(BASES, "A,XZ,01,2.25 A,XZ,10,1.1250 B,YY,11,3")
    frame, clean = pd.read_csv(name), load_counts(name)
    for own in (frame, frame.set_index(["label", "basis"])):
        np.testing.assert_array_equal(load_counts(own).table, clean.table)
    with pytest.raises(InputError, match="the DataFrame, line 2: a count is a number"):
        load_counts(frame.assign(count=[1, None, 2]))


def test_qiskits_results_are_read_by_metadata_name_key_or_list():
    settings, circuits = [("low", "XZ"), ("high", "ZY")], []
    for qubit, (label, basis) in enumerate(settings):
        circuits.append(QuantumCircuit(2, metadata={"label": label, "basis": basis}))
        circuits[-1].x(qubit)
        circuits[-1].measure_all()
    sampled = StatevectorSampler().run(circuits, shots=9).result()
    sources = [sampled, BasicSimulator().run(circuits, shots=9).result()]
    for circuit, setting in zip(circuits, settings, strict=True):
        circuit.metadata, circuit.name = {}, "_".join(setting)
    bare = StatevectorSampler().run(circuits, shots=9).result()
    sources += [BasicSimulator().run(circuits, shots=9).result(), (bare, settings)]
    sources += [dict(zip(settings, bare, strict=True))]
    expected = load_counts({"low": {"XZ": {"01": 9}}, "high": {"ZY": {2: 9}}})
    for source in sources:
        counts = load_counts(source)
        assert (counts.labels, counts.table.tolist()) == (("high", "low"), expected.table.tolist())
    with pytest.raises(InputError, match="no label and basis"):
        load_counts(bare)
