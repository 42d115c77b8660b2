"""Fits to sampled counts of any apparatus. The chances come from dense matrices in plain NumPy."""

from dataclasses import replace
from functools import reduce
from itertools import product

import msgspec
import numpy as np
import pytest
from qiskit.quantum_info import Statevector, random_unitary
from support import pauli_probabilities, random_states, success

from qsd_flower import InputError
from qsd_flower.federation.wire import pack
from qsd_flower.inference import frames
from qsd_flower.inference.assessment import score_counts
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.estimation import cross_validation_states, likeliest_states
from qsd_flower.inference.holdout import split
from qsd_flower.inference.plan import agree
from qsd_flower.inference.pooling import pool_labs
from qsd_flower.inference.support import Frame
from qsd_flower.quantum.designs import Design, pauli_bases, projector_rows, projectors
from qsd_flower.quantum.paulis import basis_names
from qsd_flower.quantum.products import Products
from tests.fitting import fit_counts

READOUT = (np.array([[0.98, 0.02], [0.15, 0.85]]), np.array([[0.9, 0.1], [0.04, 0.96]]))


def labels_of(states):
    return tuple("ABCD"[: len(states)])


def povm_lab(rng, states, settings, shots=300):
    """`settings` is (settings, outcomes, d): the kets of each POVM."""
    chances = np.einsum("soi,kij,soj->kso", settings.conj(), states, settings).real
    kets = settings.reshape(-1, settings.shape[-1])
    rows, names = np.arange(len(kets)), tuple(f"b{s}" for s in range(len(settings)))
    effects = Products([kets[:, :, None] * kets[:, None].conj()])
    design = Design(effects, rows, rows[:: settings.shape[1]], names)
    table = rng.multinomial(shots, chances / chances.sum(axis=-1, keepdims=True))
    return Counts(labels_of(states), design, table.reshape(len(states), -1))


def bases_lab(rng, states, shots=300, bases=None):
    size = len(states[0])
    unitaries = [random_unitary(size, seed=rng).data for _ in range(bases or size + 2)]
    return povm_lab(rng, states, np.array(unitaries), shots)


def sic_lab(rng, states, shots=900):
    others = [[1, 2**0.5 * np.exp(2j * np.pi * k / 3)] for k in range(3)]
    return povm_lab(rng, states, np.array([[[3**0.5, 0], *others]]) / 6**0.5, shots)


def pauli_lab(rng, states, shots=200, readout=None):
    qubits = len(states[0]).bit_length() - 1
    chances = np.array([[pauli_probabilities(s, b) for b in basis_names(qubits)] for s in states])
    design = pauli_bases(qubits)
    if readout:
        chances, design = chances @ reduce(np.kron, readout[::-1]), design.misread(readout)
    table = rng.multinomial(shots, chances).reshape(len(states), -1)
    return Counts(labels_of(states), design, table, readout)


def photon_lab(rng, states, letters="HVDR", brightness=500, accidentals=0):
    qubits = len(states[0]).bit_length() - 1
    single = {a: Statevector.from_label(b).data for a, b in zip("HVDARL", "01+-rl", strict=True)}
    names = ["".join(name) for name in product(letters, repeat=qubits)]
    kets = np.array([reduce(np.kron, map(single.get, name)) for name in names])
    chances = np.einsum("ri,kij,rj->kr", kets.conj(), states, kets).real.clip(0)
    seconds = rng.uniform(1, 4, chances.shape)
    background = accidentals * seconds * rng.uniform(0.5, 1.5, len(names))
    rates = brightness * rng.uniform(0.5, 2, (len(states), 1))
    order = pauli_bases(qubits).order[[projector_rows(qubits)[name] for name in names]]
    design = replace(projectors(qubits, seconds), order=order, names=tuple(names))
    table = rng.poisson(rates * seconds * chances + background)
    return Counts(labels_of(states), replace(design, background=background), table)


def ensemble(rng, size, count=2, rank=None):
    return np.array(random_states(rng, count, size, rank))


def fit(rng, *labs):
    return fit_counts(rng, labs)


CASES = {
    "sixteen projections": (4, lambda rng, s: [photon_lab(rng, s)]),
    "qutrit in random bases": (3, lambda rng, s: [bases_lab(rng, s)]),
    "sic": (2, lambda rng, s: [sic_lab(rng, s)]),
    "readout error": (4, lambda rng, s: [pauli_lab(rng, s, readout=READOUT)]),
    "accidentals": (4, lambda rng, s: [photon_lab(rng, s, accidentals=100)]),
    "sic and projectors": (2, lambda rng, s: [sic_lab(rng, s), photon_lab(rng, s, accidentals=30)]),
    "two photon labs": (
        4,
        lambda rng, s: [photon_lab(rng, s), photon_lab(rng, s, "HVAL", 2000, 200)],
    ),
}
SLOW = {"sic and projectors", "two photon labs"}


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] * (case in SLOW)) for case in CASES]
)
def test_the_interval_covers_the_true_success(rng, case):
    (size, measure), covered, flagged = CASES[case], 0, 0
    for trial in range(200):
        states = ensemble(rng, size, rank=1 + trial % 2)
        result = fit(rng, *measure(rng, states))
        low, high = result.held_out.ci95
        covered += low <= success(result.povm, states) <= high
        flagged += any(lab.disagreement.flagged for lab in result.labs)
    assert covered >= 180
    assert flagged <= 2


def test_four_kinds_of_lab_find_the_states_together_and_agree(rng):
    states = ensemble(rng, 2, 3)
    labs = [
        pauli_lab(rng, states, 10**6, READOUT[:1]),
        sic_lab(rng, states, 10**6),
        photon_lab(rng, states, "HVDR", 1e7, 1e6),
        photon_lab(rng, states, "DALH", 1e5),
    ]
    result = fit(rng, *labs)
    truth = success(result.povm, states)
    np.testing.assert_allclose(result.states, states, atol=2e-3)
    assert result.held_out.success == pytest.approx(truth, abs=1e-3)
    for lab in result.labs:
        assert (lab.alone, lab.joined) == pytest.approx((truth, truth), abs=6e-3)
        assert not lab.disagreement.flagged
    scored = score_counts(labs, result.labels, result.povm, None, list("wxyz"))
    assert scored.success == pytest.approx(truth, abs=1e-3)


def test_a_lab_that_shares_no_setting_is_flagged_where_it_differs(rng):
    states = ensemble(rng, 3)
    labs = [bases_lab(rng, own, 3000) for own in (states, states, states[::-1])]
    assert [lab.disagreement.flagged for lab in fit(rng, *labs).labs] == [False, False, True]


def test_labs_with_nothing_in_common_complete_each_other_and_are_not_compared(rng):
    states = ensemble(rng, 2)
    result = fit(rng, photon_lab(rng, states, "HVD", 1e5), photon_lab(rng, states, "RL", 1e6))
    np.testing.assert_allclose(result.states, states, atol=0.01)
    assert result.missing == ""
    assert [lab.disagreement.p_value for lab in result.labs] == [None, None]


def test_what_is_not_determined_is_said(rng):
    states = ensemble(rng, 2)
    with pytest.raises(InputError, match="brightness of 'A', 'B' is unknown"):
        fit(rng, photon_lab(rng, states, "HD"), photon_lab(rng, states, "VR"))
    states = ensemble(rng, 3)
    result = fit(rng, bases_lab(rng, states, 10**6, bases=1))
    assert result.missing == "the effects determine 2 of the 8 parameters of 'A', 'B'"
    assert result.held_out.success == pytest.approx(success(result.povm, states), abs=3e-3)


def test_impossible_counts_name_their_lab_among_unlike_ones(rng):
    states = ensemble(rng, 2)
    impossible = replace(sic_lab(rng, states), table=np.array([[900, 50, 30, 20], [250] * 4]))
    with pytest.raises(InputError, match="lab-1: no quantum states give the counts of 'A'"):
        fit(rng, photon_lab(rng, states), impossible)


def test_readout_error_is_the_same_for_a_product_and_its_dense_matrices(rng):
    states, bases = ensemble(rng, 4), pauli_bases(2)
    dense = replace(bases, effects=Products([np.kron(*bases.effects.factors)]))
    ideal = np.array([[pauli_probabilities(s, b) for b in basis_names(2)] for s in states])
    expected = (ideal @ np.kron(READOUT[1], READOUT[0])).reshape(2, -1)
    for design in (bases, dense):
        np.testing.assert_allclose(design.misread(READOUT).probabilities(states), expected)


@pytest.mark.parametrize("kind", ["product", "ragged", "readout", "two labs"])
def test_conjugate_gradients_match_the_dense_frame(rng, monkeypatch, kind):
    states = ensemble(rng, 8)
    labs = [photon_lab(rng, states, "HVD")]
    if kind in ("ragged", "readout"):
        lab = pauli_lab(rng, states, readout=(*READOUT, READOUT[0]))
        kept = np.arange(27) % (np.c_[[4, 5]] if kind == "ragged" else 30) != 3
        labs = [replace(lab, table=lab.table * (kept | (kind == "readout")).repeat(8, axis=-1))]
    elif kind == "two labs":
        labs.append(bases_lab(rng, states))
    names = list("xy"[: len(labs)])
    pool = pool_labs(agree([lab.outline() for lab in labs], names), names)
    dense = Frame(pool.design, counts := pool.add([lab.table for lab in labs]))
    monkeypatch.setattr(frames, "DENSE_DIMENSION", 2)
    iterative, known = Frame(pool.design, counts), dense.known_part(states)
    assert type(iterative.map) is not type(dense.map)
    np.testing.assert_array_equal(iterative.complete, dense.complete)
    np.testing.assert_allclose(iterative.known_part(states), known, atol=1e-7)
    np.testing.assert_allclose(iterative.worth(known[None]), dense.worth(known[None]), atol=1e-8)


def test_a_large_projector_table_with_accidentals_gives_its_states(rng):
    states = ensemble(rng, 16, rank=2)
    lab = photon_lab(rng, states, "HVDARL", 1e6, 1e4)
    np.testing.assert_allclose(likeliest_states(lab.design, lab.table), states, atol=1e-3)


@pytest.mark.parametrize(
    "measure",
    [
        lambda rng, s: pauli_lab(rng, s, 10_000, (*READOUT, *READOUT, READOUT[0])),
        lambda rng, s: photon_lab(rng, s, "HVDARL", 10_000, 100),
    ],
)
def test_five_qubits(rng, measure):
    states = ensemble(rng, 32, rank=4)
    result = fit(rng, measure(rng, states))
    assert result.held_out.success == pytest.approx(success(result.povm, states), abs=0.025)
    assert success(result.povm, states) > 0.9


def test_a_folds_states_keep_no_trace_of_the_shots_that_score_them(rng):
    lab = bases_lab(rng, ensemble(rng, 17))
    folds = split(lab.table, rng)
    alone = likeliest_states(lab.design, lab.table - folds[0])
    np.testing.assert_allclose(cross_validation_states(lab.design, folds)[1], alone, atol=1e-8)


def test_a_pauli_outline_is_small(rng):
    lab = Counts(("A", "B"), pauli_bases(6), np.ones((2, 6**6), int))
    assert len(pack(lab.outline())) < 3000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"factors": (np.full((4, 2, 2), np.nan),)}, "finite"),
        ({"factors": (np.ones((4, 3, 3)),)}, "dimension"),
        ({"factors": (-np.ones((4, 2, 2)),)}, "positive"),
        ({"factors": (np.ones((4, 2, 2)),)}, "sum to the identity"),
        ({"factors": (np.ones((3, 2, 2)),)}, "one of the effects"),
        ({"factors": (np.ones((600, 2, 2)), np.ones((600, 1, 1)))}, "got 360,000"),
        ({"layout": None}, "six effects"),
        ({"exposure": np.ones((1, 4))}, "each label and row"),
        ({"exposure": -np.ones((2, 4))}, "0 or more"),
        ({"background": np.ones((2, 4))}, "projector table"),
    ],
)
def test_an_unsound_outline_is_refused(rng, change, message):
    outline = sic_lab(rng, ensemble(rng, 2)).outline()
    apparatus = msgspec.structs.replace(outline.apparatus, **change)
    with pytest.raises(InputError, match=f"odd: .*{message}"):
        agree([msgspec.structs.replace(outline, apparatus=apparatus)], ["odd"])
