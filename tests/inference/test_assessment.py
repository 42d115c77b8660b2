import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix
from support import pauli_probabilities, random_states, sample_counts, success

from qsd_flower import InputError
from qsd_flower.federation.wire import pack, unpack
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.plan import Outline, Plan, agree
from qsd_flower.inference.readers.labs import load_counts
from qsd_flower.inference.sums import group_labs
from qsd_flower.quantum.designs import pauli_bases, projector_rows, projectors
from qsd_flower.quantum.paulis import basis_names
from tests.fitting import fit_counts

ZERO_PLUS = {"A": DensityMatrix.from_label("0").data, "B": DensityMatrix.from_label("+").data}
HELSTROM = (1 + 0.5**0.5) / 2


@pytest.fixture
def fit(rng):
    def call(*labs, priors=None):
        labs = [lab if isinstance(lab, Counts) else load_counts(lab) for lab in labs]
        return fit_counts(rng, labs, priors)

    return call


def qubit(**bases):
    return {basis: dict(zip("01", counts, strict=True)) for basis, counts in bases.items()}


def probabilities(states):
    bases = basis_names(len(states[0]).bit_length() - 1)
    return np.array([[pauli_probabilities(state, basis) for basis in bases] for state in states])


def photon_lab(rng, states, letters, seconds, brightness):
    qubits = len(states[0]).bit_length() - 1
    measured = np.array([set(name) <= set(letters) for name in projector_rows(qubits)])
    seconds = np.tile(measured * seconds, (len(states), 1))
    means = probabilities(states).reshape(seconds.shape) * seconds * np.c_[brightness]
    return Counts(tuple("ABC"[: len(states)]), projectors(qubits, seconds), rng.poisson(means))


def covers(result, states):
    low, high = result.held_out.ci95
    return low <= success(result.povm, states) <= high


@pytest.mark.parametrize(
    ("dimension", "rank", "shots", "at_most"),
    [
        (2, 1, [30, 30], 199),
        (2, 2, [1000, 1000], 199),
        (4, 2, [40, 40, 40], 199),
        (4, 0, [50, 50], 199),
        (2, 2, [3, 10_000], 200),
        (2, 0, [3, 10_000], 200),
        (2, 2, [10, 10_000], 200),
        (4, 2, [3, 100, 10_000], 200),
        (2, 2, [[10_000, 3, 3], [30, 10_000, 3]], 200),
    ],
)
def test_the_interval_covers_the_true_success(fit, rng, dimension, rank, shots, at_most):
    """Rank 0 stands for identical states, the hardest case for a cross-validation."""
    covered, classes = 0, len(shots)
    for _ in range(200):
        states = random_states(rng, classes, dimension, rank or None)
        states = states if rank else [states[0]] * classes
        table = rng.multinomial(np.reshape(shots, (classes, -1)), probabilities(states))
        lab = Counts(
            tuple("ABC"[:classes]), pauli_bases(dimension // 2), table.reshape(classes, -1)
        )
        covered += covers(fit(lab), states)
    assert 180 <= covered <= at_most


def test_a_basis_with_a_million_times_the_shots_hides_no_other(fit):
    lab = {
        "A": qubit(X=(80, 20), Y=(50, 50), Z=(65_000_000, 35_000_000)),
        "B": qubit(X=(20, 80), Y=(50, 50), Z=(55_000_000, 45_000_000)),
    }
    assert fit(lab).in_sample == pytest.approx(0.5 + np.hypot(1.2, 0.2) / 4, abs=1e-5)


def test_exposures_are_used_and_counts_without_them_are_refused(fit, rng):
    seconds = np.array([1, 3, 1, 1, 1, 1])
    lab = photon_lab(rng, list(ZERO_PLUS.values()), "HVDARL", seconds, [2000, 2000])
    assert fit(lab).held_out.success == pytest.approx(HELSTROM, abs=0.025)
    with pytest.raises(InputError, match=r"no quantum states give the counts of 'A'.*seconds"):
        fit(Counts(lab.labels, pauli_bases(1), lab.table))


def test_photon_labs_of_unlike_brightness_pool_and_agree(fit, rng):
    states, seconds = random_states(rng, 2, 2), rng.uniform(1, 4, 6)
    labs = [photon_lab(rng, states, "HVDR", k * seconds, [2e4, 1e4 * k]) for k in (1, 7)]
    result = fit(*labs)
    np.testing.assert_allclose(result.states, states, atol=0.015)
    assert [lab.disagreement.flagged for lab in result.labs] == [False, False]
    with pytest.raises(InputError, match="no shots to observe"):
        fit(labs[0], priors="observed")


def test_too_few_projectors_give_what_they_determine_or_a_refusal(fit, rng):
    states = list(ZERO_PLUS.values())
    result = fit(photon_lab(rng, states, "HVD", 1, [1e5, 1e5]))
    assert result.held_out.success == pytest.approx(HELSTROM, abs=0.006)
    assert result.missing == "no shots of 'A', 'B' in A, R, L"
    with pytest.raises(InputError, match="do not determine"):  # the brightness is unknown
        fit(photon_lab(rng, states, "HDR", 1, [1e5, 1e5]))


def test_a_small_lab_that_differs_is_flagged_and_not_refused(fit):
    big = {
        "A": qubit(X=(8500, 1500), Y=(5000, 5000), Z=(8500, 1500)),
        "B": qubit(X=(1500, 8500), Y=(5000, 5000), Z=(1500, 8500)),
    }
    result = fit(big, {"A": qubit(Z=(480, 20)), "B": qubit(Z=(20, 480))})
    assert result.in_sample == pytest.approx((1 + np.hypot(0.7, 7460 / 10500)) / 2, abs=1e-3)
    assert result.labs[1].disagreement.flagged


def test_impossible_counts_are_refused_only_where_they_matter(fit):
    def lab(x, shots):
        """A Bloch vector (x, 0, 0.6), which is too long for x > 0.8."""
        counts = {"X": (1 + x, 1 - x), "Y": (1, 1), "Z": (1.6, 0.4)}
        state = qubit(**{b: [round(shots * p / 2) for p in ps] for b, ps in counts.items()})
        return {"A": state, "B": qubit(X=(shots, shots), Y=(shots, shots), Z=(shots, shots))}

    for x, shots in [(0.9, 10_000), (0.83, 1_000_000)]:
        with pytest.raises(InputError, match="lab-0: no quantum states give the counts of 'A'"):
            fit(lab(x, shots))
    assert fit(lab(0.9, 40)).in_sample == pytest.approx(0.75, abs=1e-3)  # chance
    assert fit(lab(0.802, 10**8)).held_out.success == pytest.approx(0.75, abs=1e-3)  # slight
    assert fit(lab(0.9, 10_000), priors={"A": 0, "B": 1}).in_sample == pytest.approx(1)


def test_bases_that_contradict_each_other_are_refused(fit, rng):
    """Qubit 1 reads 0 in the basis ZZ and 1 in ZX, yet no estimate leaves its range."""
    states = {label: DensityMatrix.from_label(label).data for label in ("0+", "0r")}
    lab = sample_counts(states, 500, rng)
    for own in lab.values():
        own["ZX"] = {"1" + bits[1]: count for bits, count in own["ZX"].items()}
    with pytest.raises(InputError, match="no quantum states"):
        fit(lab)


def test_a_copy_is_refused_unless_chance_explains_it(fit, rng):
    states = dict(zip("AB", random_states(rng, 2, 4), strict=True))
    lab, other = sample_counts(states, 100, rng), sample_counts(states, 100, rng)
    for copy in (lab, {"A": lab["A"]}, {"A": lab["A"], "B": other["B"]}):
        with pytest.raises(InputError, match="lab-0 and lab-2 hold the same counts"):
            fit(lab, sample_counts(states, 100, rng), copy)
    certain = {"A": qubit(Z=(1000, 0)), "B": qubit(Z=(0, 1000))}
    assert fit(certain, certain).held_out.success == pytest.approx(1)
    many = fit(*(sample_counts(ZERO_PLUS, 5, rng) for _ in range(60)))
    assert many.held_out.success == pytest.approx(HELSTROM, abs=0.06)


def test_only_the_lab_that_disagrees_is_flagged(fit, rng):
    states = dict(zip("abc", random_states(rng, 3, 4, rank=2), strict=True))

    def flags(last):
        labs = [sample_counts(own, 300, rng) for own in (states, states, states, last)]
        return [lab.disagreement.flagged for lab in fit(*labs).labs]

    assert flags(states) == [False] * 4
    assert flags(states | {"b": states["c"], "c": states["b"]}) == [False, False, False, True]


def test_labs_complete_each_others_bases(fit, rng):
    result = fit(*(sample_counts(ZERO_PLUS, 2000, rng, [basis]) for basis in "XYZ"))
    assert result.missing == ""
    assert success(result.povm, ZERO_PLUS.values()) > 0.852
    assert [lab.alone for lab in result.labs[::2]] == pytest.approx([0.75, 0.75], abs=0.02)


def test_outlines_and_plans_travel_and_statistics_have_the_stated_format(rng):
    lab = photon_lab(rng, random_states(rng, 2, 4), "HVDR", rng.uniform(1, 4, 36), [50, 50])
    outline = unpack(pack(lab.outline()), Outline)
    plan = unpack(pack(agree([outline], ["x"])), Plan)
    seconds = lab.design.exposure
    np.testing.assert_allclose(plan.labs[0].apparatus.exposure, seconds / seconds.max())
    statistics, (group,) = lab.statistics(plan), group_labs(plan, ["x"])
    assert {name: array.shape for name, array in statistics.items()} == group.layout()
    np.testing.assert_array_equal(statistics["counts"], lab.table)
