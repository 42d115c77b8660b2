import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import qsd_flower
from qsd_flower.api.sweep import run_jobs
from qsd_flower.config.overrides import expand, gather

SMALL = ["device=numpy", "samples=10", "clients=3"]
GRID = [*SMALL, "sigma=range(0,4)", "noise.p=0,0.3", "method=local,fedavg"]
COMMAND = [sys.executable, "-m", "qsd_flower", "run", "-m"]


def without_report(*words):
    values = gather(words, {})
    return run_jobs(
        expand(values), [word.partition("=")[0] for word in words if re.search("[,(]", word)]
    )


def test_a_sweep_ends_with_a_table_and_a_report(run):
    result = qsd_flower.sweep(
        *SMALL, sigma=[0, 2], noise={"p": [0, 0.3]}, method=["local", "fedavg"]
    )
    table = result.results
    assert list(table)[:4] == ["sigma", "noise.p", "method", "angular_distance_mean"]
    alone = run(*SMALL, "sigma=2", "noise.p=0.3")
    assert table.iloc[-1].success_probability_mean == pytest.approx(
        alone.success_probability.mean, abs=1e-14
    )
    assert result.runs[-1].rounds.equals(alone.rounds)
    page = (result.out / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("<img") == 4
    assert not re.search("<script|<link|https?:", page)
    assert (
        len(list(result.out.glob("plots/*.pdf"))) == len(list(result.out.glob("plots/*.png"))) == 4
    )


def test_a_sweep_does_only_what_is_missing_and_keeps_the_rest():
    assert without_report(*SMALL, "sigma=0,1", "out=s").computed == 2
    assert without_report(*SMALL, "sigma=1.0,2", "noise.p=0", "out=s").computed == 1
    last = without_report(*SMALL, "sigma=2", "seed=5", "out=s")
    assert last.results[["sigma", "seed"]].to_numpy().tolist() == [[0, 0], [1, 0], [2, 0], [2, 5]]


def test_a_changed_file_replaces_its_row_and_keeps_the_old_result():
    for ket in ([0, 1], [0.6, 0.8]):
        Path("e.json").write_text(json.dumps({"states": [{"ket": [1, 0]}, {"ket": ket}]}))
        result = without_report(*SMALL, "problem.file=e.json", "sigma=0,1", "out=s")
    assert result.results.optimal_success.tolist() == pytest.approx([0.9, 0.9])
    assert len(list(Path("s").glob("jobs/*/summary.json"))) == 4


def test_a_sweep_over_methods_with_their_own_settings():
    methods = [{"name": "fedavg", "lr": 0.3}, "tomography"]
    table = qsd_flower.sweep(*SMALL, method=methods, problem={"priors": [[0.3, 0.7]]}).results
    assert table.method.tolist() == ["fedavg", "tomography"]
    assert table["method.lr"].fillna(0).tolist() == [0.3, 0]


def test_reproduce_refuses_to_become_another_experiment(cli):
    status, _, error = cli("reproduce", "fig2b", "sigma=0")
    assert (status, "another experiment" in error) == (2, True)


def test_a_failed_job_costs_no_other(cli, monkeypatch):
    from qsd_flower.simulation.evaluator import Evaluator

    score = Evaluator.score
    monkeypatch.setattr(
        Evaluator, "score", lambda self, *a: 1 / (self.job.sigma - 2) and score(self, *a)
    )
    status, _, error = cli("run", "-m", *SMALL, "sigma=1,-1,2,3", "out=s")
    assert status == 1
    assert "job sigma=-1 failed: sigma: expected" in error
    assert "job sigma=2 failed: ZeroDivisionError" in error
    assert [line[0] for line in Path("s/results.csv").read_text().splitlines()[1:]] == ["1", "3"]


def test_users_text_stays_text_and_a_report_needs_no_problem_file(cli):
    states = [{"name": "<b>x</b>", "ket": [1, 0]}, {"name": "$\\oops{$", "ket": [0.6, 0.8]}]
    names = ["=1+1.json", "<i>$\\y{$.json"]
    for name, listed in zip(names, [states, states[::-1]], strict=True):
        Path(name).write_text(json.dumps({"states": listed}))
    qsd_flower.sweep(*SMALL, problem={"file": names}, out="s")
    for name in (*names, "s/report.html"):
        Path(name).unlink()
    assert cli("report", "s")[0] == 0
    page = Path("s/report.html").read_text()
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert not re.search("<[bi]>", page)
    assert "\n'=1+1.json," in Path("s/results.csv").read_text()


def test_reports_of_a_run_and_of_unlike_problems(run, cli):
    assert cli("report", run(*SMALL, repeats=1).out)[0] == 0
    mixed = qsd_flower.sweep(*SMALL, problem=["zero_plus", "trine"], repeats=1)
    assert mixed.results.angular_distance_mean.isna().tolist() == [False, True]
    assert cli("report", ".")[0] == 2


def test_reproduce_sets_measured_beside_published(cli):
    status, out, _ = cli("reproduce", "--out", "paper", "repeats=400")
    assert status == 0
    for figure in ("1", "2a", "2b", "3a", "3b", "4a", "4b"):
        assert Path(f"paper/fig{figure}.png").exists()
        assert Path(f"paper/fig{figure}.pdf").exists()
    assert re.search(r"method.lr=0.1 +0.2850 +0.[56]\d+ \(95% CI .*\) +differs", out)
    assert len(Path("paper/comparison.csv").read_text().splitlines()) == 1 + 26


@pytest.mark.slow
def test_every_other_study_runs_and_the_extended_table_is_met():
    result = qsd_flower.reproduce("extended")
    federated = result.comparison.query("case.str.startswith('method=fedavg')")
    assert len(federated) == 36
    assert (federated.measured - federated.published).abs().max() < 0.01
    others = qsd_flower.reproduce("larger", "budget", "methods", "faults", repeats=20).comparison
    assert others.measured.notna().all()
    assert set(others.query("experiment == 'budget'").shots) == {2000}


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [[], ["hydra/launcher=joblib"]])
def test_a_killed_sweep_ends_like_an_unbroken_one(launcher):
    without_report(*GRID, "samples=100", "out=whole")
    chance = random.Random(1)
    for finished in (1, 5, 9):
        process = subprocess.Popen(
            [*COMMAND, *GRID, "samples=100", *launcher, "out=killed"], start_new_session=True
        )
        while len(list(Path("killed").glob("jobs/*/summary.json"))) < finished:
            assert process.poll() is None
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.08))
        os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    subprocess.run([*COMMAND, *GRID, "samples=100", *launcher, "out=killed"], check=True)
    assert Path("killed/results.csv").read_bytes() == Path("whole/results.csv").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["joblib", pytest.param("ray", marks=pytest.mark.ray)])
def test_launchers_give_the_serial_numbers(launcher):
    without_report(*GRID, "out=serial")
    subprocess.run([*COMMAND, *GRID, f"hydra/launcher={launcher}", "out=parallel"], check=True)
    assert Path("parallel/results.csv").read_bytes() == Path("serial/results.csv").read_bytes()
