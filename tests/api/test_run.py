import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import qsd_flower
from qsd_flower.store.folders import locked


def test_the_default_job(cli):
    status, out, error = cli("run")
    (folder,) = Path("outputs").glob("*/*")
    result = qsd_flower.load_run(folder)
    assert (status, result.config["device"]["name"]) == (0, "aer")
    assert "optimum 0.8536" in out
    assert "method=tomography" in out
    assert error.count("angular distance") == 20
    assert (folder / "convergence.png").read_bytes().startswith(b"\x89PNG")
    assert [path.name for path in folder.glob(".*")] == [".qsd-flower.receipt"]
    rounds = result.rounds
    assert " ".join(rounds) == "repeat round angular_distance success_probability shots theta"
    assert len(rounds) == 50 * 20
    last = rounds.query("round == 20")
    assert result.angular_distance.mean == pytest.approx(last.angular_distance.mean())
    assert result.success_probability.std == pytest.approx(last.success_probability.std())
    assert result.shots == last.shots.mean()


@pytest.mark.parametrize(("p", "best"), [(0, 0.25), (0.5, 0.25), (0.9, 1.25)])
def test_scores_have_their_closed_forms(run, p, best):
    result = run(noise={"p": p}, samples=10)
    theta, shrink = result.rounds.theta, 1 - 4 * p / 3
    expected = 0.5 + np.sqrt(2) / 4 * shrink * np.cos(theta - np.pi / 4)
    np.testing.assert_allclose(result.rounds.success_probability, expected, atol=1e-12)
    distance = np.abs(np.angle(np.exp(1j * (theta - best * np.pi))))
    np.testing.assert_allclose(result.rounds.angular_distance, distance, atol=1e-9)
    assert result.optimal_success == pytest.approx(0.5 + np.sqrt(2) / 4 * abs(shrink))
    assert result.summary["helstrom_angle"] == pytest.approx(best * np.pi)


def test_at_three_quarters_there_is_no_optimum(run):
    result = run("noise.p=0.75", samples=5)
    assert (result.angular_distance, result.summary["helstrom_angle"]) == (None, None)
    assert result.rounds.angular_distance.isna().all()
    assert "no Helstrom axis" in result.summary["notes"][0]


def test_a_measurement_that_always_guesses_has_no_axis(run):
    words = (
        "method=tomography ansatz=rotation fit_ansatz=false problem.priors=[0.9,0.1] noise.p=0.5"
    )
    assert (
        run(*words.split(), sigma=0)
        .rounds.query("round == 20")
        .angular_distance.eq(np.pi / 2)
        .all()
    )


def test_your_own_config_folder_adds_to_the_groups(run):
    Path("mine/method").mkdir(parents=True)
    Path("mine/method/quick.yaml").write_text("defaults: [fedavg, _self_]\nlr: 0.3\n")
    assert run(method="quick", config_dir="mine").rounds.equals(run("method.lr=0.3").rounds)


def test_labs_may_differ_in_samples_and_noise(run):
    result = run(
        "method.gradient=two_shot", clients=3, samples=[12, 6, 2], noise={"p": [0, 0.3, 0.6]}
    )
    assert result.per_round.shots.tolist() == [24, 36, 40]
    assert result.per_round.labs.tolist() == ["0 1 2", "0 1", "0"]
    mean_p = (6 * 0.3 + 2 * 0.6) / 20
    assert result.optimal_success == pytest.approx(0.5 + np.sqrt(2) / 4 * (1 - 4 * mean_p / 3))


def test_the_stored_config_runs_again_without_the_problem_file(run):
    states = [{"name": "${x}", "ket": [0.6, "0.8j"]}, {"name": "no", "label": "+"}]
    Path("my states (1).json").write_text(json.dumps({"states": states}))
    first = run(
        "problem.file=my states (1).json", "noise.dephasing=1e-5", samples=10, method="balanced"
    )
    Path("my states (1).json").unlink()
    assert run(config=first.out / "config.yaml").rounds.equals(first.rounds)
    assert run("method=local", config=first.out / "config.yaml").summary["method"] == "local"


def test_nothing_is_overwritten(run):
    first = run(out="kept", samples=5)
    before = (first.out / "rounds.csv").read_bytes()
    with pytest.raises(qsd_flower.InputError, match="already holds"):
        run(out="kept", samples=10)
    with pytest.raises(qsd_flower.InputError, match="already holds"):
        qsd_flower.sweep(out="kept", sigma=[0, 1])
    assert (first.out / "rounds.csv").read_bytes() == before
    assert run(samples=1).out != run(samples=1).out


def test_a_folder_has_one_writer(run):
    Path("busy").mkdir()
    with locked(Path("busy")), pytest.raises(qsd_flower.InputError, match="in use"):
        run(out="busy")


@pytest.mark.parametrize(
    "words",
    [
        "method.average=trimmed",
        "method=local",
        "method=balanced",
        "method=tomography",
        "method=tomography problem=trine",
    ],
)
@pytest.mark.parametrize("last_round", [2, 4])
def test_an_interrupted_run_resumes_to_the_same_result(run, words, last_round):
    def interrupt(row):
        if row["round"] == last_round:
            raise KeyboardInterrupt

    words = [*words.split(), "samples=20"]
    with pytest.raises(KeyboardInterrupt):
        run(*words, out="broken", on_round=interrupt)
    with pytest.raises(qsd_flower.InputError, match="unfinished run with other settings"):
        run(*words, out="broken", seed=1)
    with pytest.raises(qsd_flower.InputError, match="already holds"):
        qsd_flower.solve("trine", out="broken")
    resumed, unbroken = run(*words, out="broken"), run(*words)
    for name in ("rounds.csv", "summary.json", "measurement.json"):
        assert (resumed.out / name).read_bytes() == (unbroken.out / name).read_bytes()


@pytest.mark.slow
def test_a_million_repeats_fit_in_two_gigabytes():
    # A child's peak starts from its parent's, so a small process goes between.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    job = [sys.executable, "-m", "qsd_flower", "run", "device=numpy", "repeats=1000000", "out=big"]
    kilobytes = subprocess.check_output([sys.executable, "-c", launcher, *job]).split()[-1]
    Path("big/rounds.csv").unlink()
    assert int(kilobytes) < 2_000_000
    assert qsd_flower.load_run("big").angular_distance.mean == pytest.approx(0.122, abs=0.005)


def test_a_resumed_run_keeps_a_file_that_the_user_put_in_its_folder(run):
    def interrupt(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(out="broken", on_round=interrupt)
    Path("broken/rounds.csv").write_text("mine")
    with pytest.raises(qsd_flower.InputError, match=r"already holds rounds\.csv"):
        run(out="broken")
    assert Path("broken/rounds.csv").read_text() == "mine"


def test_a_run_that_fails_while_writing_runs_again(run, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("qsd_flower.api.training.summarise", lambda *_: 1 / 0)
        run(out="broken")
    assert run(out="broken").rounds.equals(run().rounds)


def test_score_uses_the_priors_of_a_run_or_a_solve(run):
    counts = {"A": {"Z": {"0": 50}, "X": {"0": 25, "1": 25}, "Y": {"0": 25, "1": 25}}}
    counts["B"] = {"X": {"0": 50}, "Z": {"0": 25, "1": 25}, "Y": {"0": 25, "1": 25}}
    solved = qsd_flower.solve("zero_plus", [0.8, 0.2], out="solved")
    for measurement in ("solved", solved.measurement, run("problem.priors=[0.8,0.2]").out):
        assert qsd_flower.score(measurement, counts).summary["priors"] == [0.8, 0.2]


def test_a_limit_that_needs_the_priors_is_refused_without_them(run):
    with pytest.raises(qsd_flower.InputError, match="use prior=declared"):
        run("objective=error_limit", prior="observed")
