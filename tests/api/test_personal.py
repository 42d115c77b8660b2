"""Each lab's own measurement from a fit."""

import json
from pathlib import Path

import numpy as np
import pytest
from qiskit.quantum_info import Pauli

import qsd_flower
from qsd_flower.errors import InputError
from qsd_flower.reporting.fit_text import fit_rows, lab_rows
from qsd_flower.store.drafts import drafting
from qsd_flower.store.lab_folders import lab_folders

HERE = {"a": (0.1, 0.5, 0.7), "b": (0.7, -0.4, 0.1)}
TURNED = {"a": (0.5, -0.1, 0.7), "b": (-0.4, -0.7, 0.1)}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("qsd_flower.api.fit.report", lambda folder: None)


def lab(name, rng, bloch, shots, bases="XYZ", flips=0.0):
    lines = ["label,basis,outcome,count"]
    for label, vector in bloch.items():
        for basis in bases:
            ups = rng.binomial(shots, (1 + (1 - 2 * flips) * vector["XYZ".index(basis)]) / 2)
            lines += [f"{label},{basis},0,{ups}", f"{label},{basis},1,{shots - ups}"]
    Path(name).write_text("\n".join(lines))
    return name


def chances(measurement, bloch):
    """(labels, answers) on the true states."""
    paulis = np.array([Pauli(letter).to_matrix() for letter in "IXYZ"])
    states = np.tensordot([(1, *vector) for vector in bloch.values()], paulis, 1) / 2
    return np.einsum("kij,aji->ka", states, measurement.effects).real


def loss(measurement, bloch):
    helstrom = 0.5 + np.linalg.norm(np.subtract(*bloch.values())) / 4
    return helstrom - np.trace(chances(measurement, bloch)) / 2


def test_unlike_labs_get_their_own_optimum_in_folders_that_commands_take(rng):
    files = [lab("north.csv", rng, HERE, 4000), lab("so uth.csv", rng, TURNED, 4000)]
    fit = qsd_flower.fit(files, out="fit")
    assert fit.summary["personal"] == {"north": "labs/north", "so uth": "labs/so_uth"}
    for name, bloch in [("north", HERE), ("so uth", TURNED)]:
        assert loss(fit.personal[name], bloch) < 0.001 < 0.02 < loss(fit.measurement, bloch)
        row, truth = fit.labs.loc[name], np.trace(chances(fit.personal[name], bloch)) / 2
        assert row.personal == pytest.approx(truth, abs=0.015)
        assert row.personal_gain == pytest.approx(row.personal - row.alone) and row.shrinkage < 0.02
    assert "Personal" in lab_rows(fit.summary)[0]
    assert Path("fit/labs/north/measurement.qasm").read_text() == fit.personal["north"].qasm
    new = lab("new.csv", rng, HERE, 10**6)
    truth = np.trace(chances(fit.personal["north"], HERE)) / 2
    assert qsd_flower.score("fit/labs/north", new).success_probability == pytest.approx(truth, 2e-3)
    assert qsd_flower.compile("fit/labs/north").optimum == pytest.approx(truth, abs=0.015)
    assert set(qsd_flower.classify("fit/labs/north", ["0", "1"]).label) == {"a", "b"}


def test_a_small_lab_leans_on_a_large_one_that_is_like_it(rng):
    large, alone, personal = lab("large.csv", rng, HERE, 10**5), [], []
    for _ in range(10):
        small = lab("small.csv", rng, HERE, 25)
        alone.append(loss(qsd_flower.fit(small).measurement, HERE))
        personal.append(loss(qsd_flower.fit(small, large).personal["small"], HERE))
    assert np.mean(personal) < np.mean(alone) / 3


def test_what_a_lab_lacks_comes_from_the_others(rng):
    moved = {"a": (-0.6, 0.5, 0.3)}
    files = [lab("all.csv", rng, HERE, 10**5), lab("part.csv", rng, moved, 10**4, "XZ")]
    own = qsd_flower.fit(files).personal["part"]
    assert loss(own, HERE | moved) < 0.001


def limited(limit):
    return {"name": "error_limit", "limit": limit}


def test_a_limit_holds_at_each_lab(rng):
    files = [lab("n.csv", rng, HERE, 20000), lab("s.csv", rng, TURNED, 20000)]
    fit = qsd_flower.fit(files, objective=limited(0.05))
    for name, bloch in [("n", HERE), ("s", TURNED)]:
        table = chances(fit.personal[name], bloch)
        assert 0.04 < (table[0, 1] + table[1, 0]) / 2 < 0.051


def test_a_lab_whose_detector_cannot_meet_a_limit_is_left_out(rng):
    sharp = {"a": (0, 0.3, 0.95), "b": (0.3, 0, -0.95)}
    files = [lab("good.csv", rng, sharp, 10**6), lab("poor.csv", rng, sharp, 5000, flips=0.2)]
    setups = [None, {"readout": [[[0.8, 0.2], [0.2, 0.8]]]}]
    fit = qsd_flower.fit(files, setup=setups, objective=limited(0.08), out="limited")
    assert list(fit.personal) == ["good"] and not Path("limited/labs/poor").exists()
    assert "readout errors" in dict(fit_rows(fit.summary))["None for poor"]

    qsd_flower.fit(files, setup=setups, out="fit")
    for name, contrast in [("good", 1), ("poor", 0.6)]:
        truth = 0.5 + contrast * np.linalg.norm(np.subtract(*sharp.values())) / 4
        stored = json.loads(Path(f"fit/labs/{name}/measurement.json").read_text())["circuit"]
        compiled = qsd_flower.compile(f"fit/labs/{name}").figures.success_probability
        assert (stored["held_out"], compiled) == pytest.approx((truth, truth), abs=0.015)


def test_a_users_files_under_labs_stay(rng):
    Path("labs/n").mkdir(parents=True)
    files = [lab("labs/n.csv", rng, HERE, 100), lab("labs/s.csv", rng, HERE, 100)]
    for mine in map(Path, ["labs/n/measurement.json", "labs/s"]):
        mine.write_text("mine")
        with pytest.raises(InputError, match=f"already holds {mine}"):
            qsd_flower.fit(files, out=".")
        assert mine.read_text() == "mine" and not Path("measurement.json").exists()
        mine.unlink()
    qsd_flower.fit(files, out=".")
    assert {path.name for path in Path("labs").iterdir()} == {"n", "n.csv", "s", "s.csv"}


def test_a_draft_that_was_cut_short_takes_back_its_nested_files():
    names, out = ["labs/a/measurement.json"], Path.cwd()
    with pytest.raises(KeyboardInterrupt), drafting(out, "fit", names) as draft:
        (draft.folder / "labs/a").mkdir(parents=True)
        (draft.folder / names[0]).write_text("ours")
        draft.deliver()
        raise KeyboardInterrupt
    with drafting(out, "fit", names):
        assert not Path(names[0]).exists()


def test_names_become_distinct_folders_under_labs():
    folders = lab_folders(["../up/x.csv", "..", "A", "a", "a-2", "NUL", "é" * 300])
    stems = ["up_x_csv", "lab", "A", "a-2", "a-2-2", "NUL_", "é" * 50]
    assert list(folders.values()) == [f"labs/{stem}" for stem in stems]
