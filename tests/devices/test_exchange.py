"""A bench that is played through files, and what its shots may cost."""

import csv
import os
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm3
from qiskit.quantum_info import Statevector

import qsd_flower
from qsd_flower import InputError, Waiting
from qsd_flower.devices.device import Device
from qsd_flower.learning.methods.tomography import Tomography

JOB = ["problem=zero_plus", "clients=2", "samples=30", "sigma=1"]


def ones_among(shots, label, angle):
    """An apparatus with an offset, whose counts depend only on what it is asked."""
    rng = np.random.default_rng(zlib.crc32(repr((shots, label, float(angle))).encode()))
    return int(rng.binomial(shots, np.sin(label * np.pi / 4 + angle / 2 + 0.1) ** 2))


class Direct(Device):
    def open(self, client):
        self.asked = getattr(self, "asked", [])

    def measure(self, circuit, labels, angles, rng):
        rows = np.column_stack([labels, angles[:, 0]])
        starts = [0, *np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)) + 1, len(rows)]
        self.asked.append(rows)
        outcomes = []
        for start, shots in zip(starts, np.diff(starts).tolist(), strict=False):
            ones = ones_among(shots, int(labels[start]), angles[start, 0])
            outcomes += [1] * ones + [0] * (shots - ones)
        return outcomes


def answer(request):
    lines = ["Bench 2;;", "Count;Outcome;Setting"]
    for row in csv.DictReader(request.read_text().splitlines()):
        shots = int(row["shots"])
        ones = ones_among(shots, "AB".index(row["label"]), float(row["angle_0"]))
        lines += [f"{ones};1;{row['setting']}", "", f"{shots - ones};0;{row['setting']}"]
    path = Path(str(request).replace(".request.", ".counts."))
    path.write_text("\r\n".join(lines))
    return path


def open_requests(out):
    requests = sorted(Path(out).glob("exchange/*.request.csv"))
    return [
        path for path in requests if not Path(str(path).replace(".request.", ".counts.")).exists()
    ]


def figures(folder):
    return [Path(folder, name).read_bytes() for name in ("rounds.csv", "measurement.json")]


@pytest.mark.parametrize(
    "method", [["method=tomography"], ["method=fedavg", "samples=4", "sync_every=2"]]
)
def test_files_give_the_result_of_the_same_device_called_directly(cli, method):
    while (status := cli("run", *JOB, *method, "device=files", "out=bench")[0]) == 3:
        answer(open_requests("bench")[0])
    assert status == 0
    assert figures("bench") == figures(qsd_flower.run(*JOB, *method, device=Direct()).out)


@pytest.mark.slow
def test_a_kill_at_any_write_loses_nothing_and_asks_nothing_twice(monkeypatch):
    """Each attempt is a process, killed just before, or just after, one more file appears."""
    monkeypatch.setattr("qsd_flower.reporting.plots.convergence.draw_run", lambda *_: None)
    monkeypatch.setattr("qsd_flower.store.history.History.write", lambda *_, **__: None)
    job, kills, stage = [*JOB, "method=tomography"], 0, 0
    direct = qsd_flower.run(*job, device=(device := Direct()))
    while not Path("bench/summary.json").exists():
        if not (child := os.fork()):
            points, replace = iter(range(stage + 1)), Path.replace

            def dying(self, target, points=points, replace=replace, stage=stage):
                for step in (lambda: None, lambda: replace(self, target)):
                    step()
                    if next(points) == stage:
                        os._exit(9)

            Path.replace = dying
            try:
                qsd_flower.run(*job, device="files", out="bench")
            except BaseException as error:
                os._exit(3 if type(error) is Waiting else 1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 3, 9)
        kills, stage = kills + (status == 9), (stage + 1) * (status == 9)
        if status == 3:
            list(map(answer, open_requests("bench")))
    assert kills > 20
    assert len(list(Path("bench/exchange").glob("*.request.csv"))) == len(device.asked)
    result = qsd_flower.load_run("bench")
    assert result.success_probability == direct.success_probability
    np.testing.assert_array_equal(result.measurement.povm, direct.measurement.povm)


def test_a_partial_answer_or_another_requests_is_refused_and_kept(cli):
    command = ["run", *JOB, "device=files", "out=bench"]
    assert cli(*command)[0] == 3
    first, second = map(answer, open_requests("bench"))
    whole = second.read_text()
    for text, message in [
        ("\n".join(whole.splitlines()[:-3]), "needs"),
        (first.read_text(), "another request"),
    ]:
        second.write_text(text)
        status, _, error = cli(*command)
        assert (status, message in error, second.read_text()) == (2, True, text)
    first.unlink()  # its shots are in the lab's journal by now
    second.write_text(whole)
    assert "round-2" in cli(*command)[2]


def test_ask_and_tell_with_the_requests_own_circuit(rng):
    states = {"up": Statevector([0.6, 0.8j]), "down": Statevector([0.8, -0.6])}
    settings = {"problem": states, "clients": 1, "sigma": 0, "samples": 900, "out": "bench"}
    while questions := qsd_flower.ask(**settings):
        for question in questions:
            template = qasm3.load(question.path("qasm")).remove_final_measurements(False)
            counts = {}
            for row in question.table.to_dict("records"):
                state = states[row["label"]].evolve(
                    template.assign_parameters({p: row[p.name] for p in template.parameters})
                )
                state.seed(rng)
                counts[row["setting"]] = state.sample_counts(row["shots"])
            with pytest.raises(InputError, match="needs"):
                qsd_flower.tell(question, dict(list(counts.items())[1:]))
            qsd_flower.tell(question, counts)
    best = qsd_flower.solve(states).success_probability
    assert qsd_flower.load_run("bench").success_probability.mean == pytest.approx(best, abs=0.03)


def test_shots_are_grouped_by_setting():
    qsd_flower.run(
        *JOB, "samples=500", "ansatz=rotation", method="tomography", device=(device := Direct())
    )
    assert all(len(np.unique(rows, axis=0)) <= 6 for rows in device.asked)
    changes = [(rows[1:] != rows[:-1]).any(axis=1).sum() for rows in device.asked]
    assert max(changes) < 6 < min(map(len, device.asked))


def test_a_real_device_gets_one_repeat_and_a_few_rounds_and_its_bill_first(cli):
    status, _, error = cli("run", "device=files", "out=bench")
    config = qsd_flower.files.read_document(Path("bench/config.yaml"))
    assert (status, config["method"]["name"], config["repeats"], config["sync_every"]) == (
        3,
        "tomography",
        1,
        34,
    )
    assert config["sigma"] == 0
    assert error.startswith("planned: up to 4,000 shots in 40 jobs")
    shutil.rmtree("bench")
    for words, message in [
        ("max_shots=3999", "max_shots is 3,999"),
        ("method=fedavg", "1,010 jobs"),
        ("sync_every=5", "210 jobs"),
    ]:
        status, _, error = cli("run", "device=files", "out=bench", words)
        assert (status, message in error, Path("bench").exists()) == (2, True, False)
    assert cli("run", "device=files", "out=bench", "method=fedavg", "max_shots=5000")[0] == 3


def test_max_shots_stops_a_method_that_understates(run):
    class Modest(Tomography):
        def most_shots(self, task):
            return 1

    assert run(method="tomography", max_shots=100_000).shots == 2000
    with pytest.raises(InputError, match="round 11 ended at 55,000 shots"):
        run(method=Modest(shots=2), max_shots=50_000)
