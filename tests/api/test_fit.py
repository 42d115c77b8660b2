import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix
from support import CHECKOUT, random_states, sample_counts, success, success_on_aer, write_counts

import qsd_flower

ZERO_PLUS = {"A": DensityMatrix.from_label("0").data, "B": DensityMatrix.from_label("+").data}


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


def test_incomplete_bases_give_the_best_measurement_they_support(rng):
    tilted = ZERO_PLUS | {"B": DensityMatrix([0.8, 0.6 * np.exp(1j)]).data}
    result = qsd_flower.fit(sample_counts(tilted, 20_000, rng, ["X", "Z"]))
    best = qsd_flower.solve([state.real for state in tilted.values()]).success_probability
    assert success(result.measurement.povm, tilted.values()) == pytest.approx(best, abs=1e-3)
    assert result.success_probability == pytest.approx(best, abs=0.008)
    assert result.summary["missing_bases"] == "no shots of 'A', 'B' in Y"
    with pytest.raises(qsd_flower.InputError, match=r"cannot score it: .* in X, Y"):
        qsd_flower.score(result.measurement, sample_counts(tilted, 10, rng, ["Z"]))


def test_score_uses_the_priors_of_the_fit(cli, rng):
    result = qsd_flower.fit(sample_counts(ZERO_PLUS, 5000, rng), priors={"A": 0.9, "B": 0.1})
    new = write_counts("new.csv", sample_counts(ZERO_PLUS, 50_000, rng))
    moved = shutil.copy(result.out / "measurement.json", "moved.json")
    helstrom = (1 + np.sqrt(1 - 2 * 0.9 * 0.1)) / 2
    for measurement in (result, result.measurement, result.out, moved):
        scored = qsd_flower.score(measurement, new)
        assert scored.success_probability == pytest.approx(helstrom, abs=0.003)
    assert "A 0.9, B 0.1" in cli("score", result.out, new)[1]
    equal = json.loads(cli("score", result.out, new, "--priors", "equal", "--json")[1])
    expected = success(result.measurement.povm, ZERO_PLUS.values())
    assert equal["success_probability"] == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("name", ["", "measurement.json"])
def test_score_finds_the_priors_of_a_version_1_fit(name):
    stored = CHECKOUT / "tests/fixtures/version_1"
    scored = qsd_flower.score(stored / "fit" / name, stored / "counts.csv")
    assert scored.summary["priors"] == [0.7, 0.3]


def test_four_projections_are_refused_as_bases_and_fit_as_projectors(cli):
    rows = ["A,{H},800", "A,{V},200", "A,{D},500", "A,{R},500"]
    rows = "\n".join([*rows, "B,{H},500", "B,{V},500", "B,{D},800", "B,{R},500"])
    in_bases = rows.format(H="Z,0", V="Z,1", D="X,0", R="Y,0")
    Path("bases.csv").write_text("label,basis,outcome,count\n" + in_bases)
    Path("single.csv").write_text("label,projector,count\n" + re.sub("[{}]", "", rows))
    status, _, error = cli("fit", "bases.csv")
    assert (status, "label,projector,count" in error) == (2, True)
    status, out, _ = cli("fit", "single.csv", "--out", "fit")
    # The Bloch vectors are 0.6 along Z and 0.6 along X.
    assert (status, f"optimum  {0.5 + 0.6 * 2**0.5 / 4:.4f}" in out, "R, L =" in out) == (0, 1, 1)
    assert qsd_flower.score("fit", "single.csv").success_probability == pytest.approx(0.7121, 1e-4)
    assert "no quantum states" in cli("score", "fit", "bases.csv")[2]


def test_a_file_with_its_own_copy_is_refused(cli, rng):
    shutil.copy(write_counts("a.csv", sample_counts(ZERO_PLUS, 1000, rng)), "b.csv")
    assert cli("fit", "a.csv", "--out", "fit")[0] == 0
    for command in (["fit"], ["score", "fit"]):
        status, _, error = cli(*command, "a.csv", "b.csv")
        assert (status, "a and b hold the same counts" in error) == (2, True)


def test_a_fit_in_one_process_needs_no_flower(rng):
    write_counts("a.csv", sample_counts(ZERO_PLUS, 100, rng))
    code = "import sys, qsd_flower; qsd_flower.fit('a.csv'); print('flwr' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    ("labs", "options", "message"),
    [
        ([{"A": {"Z": {"0": 9}}, "B": {"X": {"0": 9}}}], {}, "do not determine .* 'A' in X, Y"),
        ([{"A": {"Z": {"0": 9}}}], {}, "2 to 64 labels"),
        ([{"A": {"Z": {"0": 9}}}, {"B": {"ZZ": {"00": 9}}}], {}, "lab-0 has 2, lab-1 has 4"),
        (
            [{"A": {"Z": {"0": 9}}, "B": {"Z": {"1": 9}}}],
            {"priors": {"C": 1}},
            "no label 'C'",
        ),
        (["a.csv", "./a.csv"], {}, "given twice"),
        ([{"A": {b: {"0": 999}}, "B": {b: {"1": 999}}} for b in "XZ"], {}, "no quantum states"),
        ([], {}, "at least one"),
        (["a.csv"] * 1001, {}, "at most 1,000 labs"),
        ([{"A": {"Z": {"0": 9}}, "B": {"Z": {"1": 9}}}], {"priors": [1, 0]}, "dict by label"),
    ],
)
def test_a_fit_that_cannot_be_made_is_refused(labs, options, message):
    with pytest.raises(qsd_flower.InputError, match=message):
        qsd_flower.fit(*labs, **options)
    assert not Path("outputs").exists()
