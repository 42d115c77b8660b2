"""Labs' own forms of counts, from the command to the closed-form optimum."""

import json
from pathlib import Path

import pytest

import qsd_flower

HEADER = "label,basis,outcome,count"
SIC = {"0": [0.707, 0], "1": [0.408, 0.577], "2": [0.408, "-0.289+0.5j"]}
SIC["3"] = [0.408, "-0.289-0.5j"]


def write(name, rows):
    Path(name).write_text(rows.replace(" ", "\n"))
    return name


def rows(label, basis, *counts):
    return " ".join(f"{label},{basis},{outcome},{n}" for outcome, n in enumerate(counts))


@pytest.mark.parametrize(
    ("table", "optimum"),
    [
        ([rows("A", "Z", 80.4, 20.1), rows("B", "Z", 49.6, 50.2)], (0.8 + 50.2 / 99.8) / 2),
        ([rows("A", "IZ", 900, 100), rows("B", "IZ", 200, 800)], 0.85),
        ([rows("g", "Z", 900, 70, 30), rows("e", "Z", 100, 600, 300)], 0.9),
    ],
)
def test_one_basis_gives_the_classical_optimum(table, optimum):
    result = qsd_flower.fit(write("lab.csv", " ".join([HEADER, *table])))
    assert result.in_sample_optimum == pytest.approx(optimum, abs=2e-4)
    assert (result.out / "plots/states.png").exists()


def test_each_lab_has_its_own_setup_and_the_conventions_are_kept(cli):
    """The states are |0⟩ and the SIC's second, with an overlap of 1/3."""
    sic = [rows("A", "SIC", 3000, 1000, 1000, 1000), rows("B", "SIC", 1000, 3000, 1000, 1000)]
    write("sic.csv", " ".join([HEADER, *sic]))
    Path("sic.json").write_text(json.dumps({"bases": {"SIC": SIC}}))
    single = "A,H,3000 A,V,0 A,D,1500 A,R,1500 B,H,1000 B,V,2000 B,D,2914 B,R,1500"
    write("photon.csv", f"label,projector,count {single}")
    labs = ["sic.csv", "photon.csv", "--setup", "sic.json", "--setup", "-"]
    status, out, _ = cli("fit", *labs, "--out", "fit")
    assert (status, "R, L = |0> +/- i|1> (photon)" in out) == (0, True)
    summary, optimum = json.loads(Path("fit/summary.json").read_text()), (1 + (2 / 3) ** 0.5) / 2
    assert summary["in_sample_optimum"] == pytest.approx(optimum, abs=0.002)
    assert list(summary["conventions"]["photon"]) == ["letters"]
    scored = json.loads(cli("score", "fit", *labs, "--json")[1])
    assert scored["success_probability"] == pytest.approx(optimum, abs=0.002)
    status, _, error = cli("fit", *labs, "--setup", "sic.json")
    assert (status, "one for each (2), got 3" in error) == (2, True)
