import json
from pathlib import Path

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix
from support import random_states, sample_counts, success, success_on_aer, write_counts

import qsd_flower
from qsd_flower.federation.inprocess import InProcess
from qsd_flower.federation.job import FitJob
from qsd_flower.federation.runtime import Labs
from qsd_flower.inference.counts import counts_from_qiskit

ZERO_PLUS = {"A": DensityMatrix.from_label("0").data, "B": DensityMatrix.from_label("+").data}


def fit_only(*labs):
    """The federation's result, without the files."""
    objects = [counts_from_qiskit(lab) for lab in labs]
    return InProcess().execute(FitJob(clients=len(labs), seed=0), Labs(objects=objects), print)


@pytest.fixture
def states(rng):
    return dict(zip(["<b>x</b>", "b", "c"], random_states(rng, 3, 4, rank=2), strict=True))


def test_from_files_to_a_circuit_that_scores_as_reported(cli, rng, states):
    write_counts("north.csv", sample_counts(states, 3000, rng))
    write_counts("south.csv", sample_counts({"b": states["b"]}, 500, rng, ["XY", "ZZ"]))
    priors = "<b>x</b>=0.5,b=0.3,c=0.2"
    status, out, _ = cli("fit", "north.csv", "--out", "fit", "south.csv", "--priors", priors)
    assert (status, "held out" in out, "In-sample optimum" in out) == (0, True, True)
    summary, exported = (
        json.loads(Path(f"fit/{name}.json").read_text()) for name in ("summary", "measurement")
    )
    on_aer = success_on_aer("fit/measurement.qasm", exported["outcomes"], states, [0.5, 0.3, 0.2])
    assert on_aer == pytest.approx(summary["success_probability"], abs=0.012)
    assert on_aer == pytest.approx(qsd_flower.solve(states, [0.5, 0.3, 0.2]).upper_bound, abs=0.006)
    south = summary["labs"][1]
    assert (south["name"], south["shots"], south["alone"]) == (
        "south",
        1000,
        pytest.approx(0.3, abs=0.02),
    )
    assert south["gain"] > 0.2
    page = Path("fit/report.html").read_text()
    assert ("<b>" in page, "&lt;b&gt;x" in page, page.count("<img")) == (False, True, 2)

    write_counts("new.csv", sample_counts(states, 3000, rng))
    status, out, _ = cli("score", "fit", "new.csv", "--priors", priors, "--json")
    assert json.loads(out)["success_probability"] == pytest.approx(on_aer, abs=0.012)
    assert cli("fit", "new.csv", "--out", "fit")[0] == 2


@pytest.mark.parametrize(
    ("classes", "dimension", "rank", "shots"), [(2, 2, 1, 30), (3, 4, 2, 40), (2, 4, 0, 50)]
)
def test_the_interval_covers_the_true_success(rng, classes, dimension, rank, shots):
    """Rank 0 stands for identical states, the hardest case for a cross-validation."""
    covered = 0
    for _ in range(200):
        drawn = random_states(rng, classes, dimension, rank or None)
        states = dict(zip("abc", drawn if rank else [drawn[0]] * classes, strict=False))
        result = fit_only(sample_counts(states, shots, rng))
        low, high = result["held_out"]["ci95"]
        covered += low <= success(result["povm"], list(states.values())) <= high
    assert 180 <= covered < 200


def test_only_the_lab_that_disagrees_is_flagged(rng, states):
    def flags(last):
        labs = [sample_counts(own, 300, rng) for own in (states, states, states, last)]
        return [lab["disagreement"]["flagged"] for lab in fit_only(*labs)["labs"]]

    assert flags(states) == [False] * 4
    assert flags(states | {"b": states["c"], "c": states["b"]}) == [False, False, False, True]


def test_incomplete_bases_give_the_best_measurement_they_support(rng):
    tilted = ZERO_PLUS | {"B": DensityMatrix([0.8, 0.6 * np.exp(1j)]).data}
    result = qsd_flower.fit(sample_counts(tilted, 20_000, rng, ["X", "Z"]))
    best = qsd_flower.solve([state.real for state in tilted.values()]).success_probability
    assert success(result.measurement.povm, tilted.values()) == pytest.approx(best, abs=1e-3)
    assert result.success_probability == pytest.approx(best, abs=0.008)
    assert result.summary["missing_bases"] == "no shots of 'A', 'B' in Y"
    with pytest.raises(qsd_flower.InputError, match=r"cannot score it: .* in X, Y"):
        qsd_flower.score(result.measurement, sample_counts(tilted, 10, rng, ["Z"]))


def test_labs_complete_each_others_bases(rng):
    result = fit_only(*(sample_counts(ZERO_PLUS, 2000, rng, [basis]) for basis in "XYZ"))
    assert result["missing"] == ""
    assert success(result["povm"], ZERO_PLUS.values()) > 0.852
    assert [lab["alone"] for lab in result["labs"][::2]] == pytest.approx([0.75, 0.75], abs=0.02)


@pytest.mark.parametrize(
    ("labs", "options", "message"),
    [
        ([{"A": {"Z": {"0": 9}}, "B": {"X": {"0": 9}}}], {}, "do not determine .* 'A' in X, Y"),
        ([{"A": {"Z": {"0": 9}}}], {}, "2 to 64 labels"),
        ([{"A": {"Z": {"0": 9}}}, {"B": {"ZZ": {"00": 9}}}], {}, "lab-0 has 1, lab-1 has 2"),
        (
            [{"A": {"Z": {"0": 9}}, "B": {"Z": {"1": 9}}}],
            {"priors": {"C": 1}},
            "no label 'C'",
        ),
        (["a.csv", "./a.csv"], {}, "given twice"),
        ([{"A": {b: {"0": 999}}, "B": {b: {"1": 999}}} for b in "XZ"], {}, "no quantum states"),
        ([], {}, "at least one"),
    ],
)
def test_a_fit_that_cannot_be_made_is_refused(labs, options, message):
    with pytest.raises(qsd_flower.InputError, match=message):
        qsd_flower.fit(*labs, **options)
    assert not Path("outputs").exists()
