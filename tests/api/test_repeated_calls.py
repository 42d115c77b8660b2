import json
from pathlib import Path

import pytest
from support import CHECKOUT, random_states, sample_counts

import qsd_flower
from qsd_flower.devices.device import Device
from qsd_flower.learning.methods.tomography import Tomography


def refused():
    return pytest.raises(qsd_flower.InputError, match="already holds")


def test_the_same_run_is_returned_and_any_other_refused(run, cli):
    first, rounds = run(samples=5, out="r"), []
    assert run("sigma=4", samples=5, out="r", on_round=rounds.append) == first
    assert not rounds
    status, _, error = cli("run", "device=numpy", "samples=5", "out=r")
    assert (status, "already there" in error) == (0, True)
    with refused():
        run(samples=5, seed=1, out="r")
    config = Path("r/config.yaml")
    config.write_text(config.read_text().replace("seed: 0", "seed: 1"))
    for seed in (0, 1):
        with refused():
            run(samples=5, seed=seed, out="r")


def test_a_changed_class_and_a_device_object_are_refused(run):
    def method(text):
        class Own(Tomography):
            def caveats(self, task):
                return [text]

        return Own(shots=2)

    class Zeros(Device):
        def measure(self, circuit, labels, angles, rng):
            return 0 * labels

    assert run(samples=5, method=method("a"), out="r") == run(
        samples=5, method=method("a"), out="r"
    )
    with refused():
        run(samples=5, method=method("b"), out="r")
    run(samples=5, device=Zeros(), out="d")
    with refused():
        run(samples=5, device=Zeros(), out="d")


def test_the_same_fit_is_returned_unless_it_is_private(rng, monkeypatch):
    monkeypatch.setattr("qsd_flower.api.fit.report", lambda _: None)
    counts = sample_counts(dict(zip("ab", random_states(rng, 2, 2), strict=True)), 300, rng)
    first, again = (qsd_flower.fit(counts, out="f") for _ in range(2))
    assert (again.ci95, again.measurement.qasm) == (first.ci95, first.measurement.qasm)
    assert again.measurement.povm == pytest.approx(first.measurement.povm)
    for change in ({"seed": 1}, {"priors": {"a": 0.3, "b": 0.7}}, {"objective": "minimax"}):
        with refused():
            qsd_flower.fit(counts, out="f", **change)
    counts["a"]["Z"]["0"] += 1
    with refused():
        qsd_flower.fit(counts, out="f")
    qsd_flower.fit(counts, out="p", privacy={"epsilon": 5}, labels=["a", "b"])
    assert not Path("p/.qsd-flower.receipt").exists()


def test_a_stored_fit_has_its_labs_measurements(monkeypatch):
    monkeypatch.setattr("qsd_flower.api.fit.report", lambda _: None)
    labs = [CHECKOUT / "examples" / name for name in ("north.csv", "south.csv")]
    first, again = (qsd_flower.fit(labs, out="f") for _ in range(2))
    assert again.personal.keys() == first.personal.keys() == {"north", "south"}
    assert again.personal["south"].povm == pytest.approx(first.personal["south"].povm)


def test_the_same_solution_is_returned():
    first, again = (qsd_flower.solve("zero_plus", out="s") for _ in range(2))
    assert (again.value, again.measurement.built.qasm) == (first.value, first.measurement.qasm)
    with refused():
        qsd_flower.solve("zero_plus", [0.3, 0.7], out="s")


@pytest.mark.slow
def test_the_example_notebook_runs_twice():
    cells = json.loads((CHECKOUT / "examples/study.ipynb").read_text())["cells"]
    assert not any(cell.get("outputs") for cell in cells)
    names = {}
    for cell in 2 * [cell for cell in cells if cell["cell_type"] == "code"]:
        exec("".join(cell["source"]), names)
    assert names["study"].computed == 0
    assert names["gains"].equal_shots.all()
