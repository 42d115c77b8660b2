import importlib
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
from qsd_flower.config.grid import expand, swept_keys
from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import resolve
from qsd_flower.learning.methods.fedavg import AngleAveraging

SMALL = ["device=numpy", "samples=10", "clients=3"]
GRID = [*SMALL, "sigma=range(0,4)", "noise.p=0,0.3", "method=local,fedavg"]
COMMAND = [sys.executable, "-m", "qsd_flower", "run", "-m"]


def without_report(*words, config=None, config_dir=None, **keywords):
    values = gather(words, keywords, config=config, sweep_lists=True)
    return run_jobs(expand(values), swept_keys(values), config_dir)


def settings_in(result):
    """The table's columns of settings."""
    table = result.results
    return table.iloc[:, : list(table).index("angular_distance_mean")].to_dict("list")


def write_states(ket, prior=0.5):
    states = [{"ket": [1, 0], "prior": prior}, {"ket": ket, "prior": 1 - prior}]
    Path("e.json").write_text(json.dumps({"states": states}))


def scaled(factor, **fields):
    """A method whose class is made in a function."""

    class Scaled(AngleAveraging):
        def aggregate(self, *arguments):
            state = super().aggregate(*arguments)
            return state | {"theta": factor * state["theta"]}

    stock = resolve({}).config["method"]
    return Scaled(**{key: stock[key] for key in stock.keys() - {"_target_", "name"}} | fields)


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
    assert page.count('src="data:image/png') == page.count("<img") == 5
    assert not re.search("<script|<link|https?:", page)
    assert (
        len(list(result.out.glob("plots/*.pdf"))) == len(list(result.out.glob("plots/*.png"))) == 5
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


@pytest.mark.parametrize("version_1", [False, True])
@pytest.mark.parametrize("edit", [([0.6, 0.8], 0.5), ([0, 1], 0.3)])
def test_rows_of_an_edited_file_never_mix_with_new_ones(edit, version_1):
    write_states([0, 1])
    without_report(*SMALL, "problem.file=e.json", "sigma=0,1", "out=s")
    if version_1:
        index = json.loads(Path("s/sweep.json").read_text())
        del index["origins"]
        Path("s/sweep.json").write_text(json.dumps(index))
    write_states(*edit)
    edited = without_report(*SMALL, "sigma=2,3", "out=s", problem=Path("e.json").resolve())
    assert settings_in(edited) == {"sigma": [2, 3]}
    write_states([0, 1])
    undone = without_report(*SMALL, "problem.file=e.json", "sigma=0,1", "out=s")
    assert (undone.computed, settings_in(undone)) == (0, {"sigma": [0, 1]})


def test_other_priors_for_the_same_file_are_no_edit():
    write_states([0, 1])
    without_report(*SMALL, "problem.file=e.json", "out=s")
    result = without_report(*SMALL, "problem.file=e.json", "problem.priors=[0.2,0.8]", "out=s")
    assert (list(settings_in(result)), len(result.results)) == (["problem.priors"], 2)


def test_rows_of_an_edited_group_file_leave():
    Path("mine/problem").mkdir(parents=True)
    without_report(*SMALL, "problem=two_states", "out=s")
    for angle, sigmas in [(1, "0,1"), (2, "2,3")]:
        Path("mine/problem/p.yaml").write_text(f"defaults: [two_states, _self_]\nangle: {angle}.5")
        result = without_report(*SMALL, "problem=p", f"sigma={sigmas}", "out=s", config_dir="mine")
    assert settings_in(result) == {"sigma": [4, 2, 3], "problem": ["two_states", "p", "p"]}


def test_states_passed_as_objects_are_told_apart():
    without_report(*SMALL, "sigma=0", "out=s", problem={"A": "0", "B": "1"})
    result = without_report(*SMALL, "sigma=1", "out=s", problem={"A": "0", "B": "+"})
    assert len(set(settings_in(result)["problem.states"])) == 2


def test_columns_come_from_resolved_differences():
    for lr, sigmas in [(0.1, "0,1"), (0.3, "2,3")]:
        Path("c.yaml").write_text(resolve({"method.lr": lr, "noise.p": lr}).to_yaml())
        result = without_report(*SMALL, f"sigma={sigmas}", "out=s", config="c.yaml")
    rates = [0.1, 0.1, 0.3, 0.3]
    assert settings_in(result) == {"sigma": [0, 1, 2, 3], "method.lr": rates, "noise.p": rates}


def test_what_follows_from_a_swept_name_is_no_column():
    result = without_report(*SMALL, "problem=zero_plus,trine", "method=fedavg,tomography")
    assert list(settings_in(result)) == ["problem", "method"]
    result = without_report(*SMALL, "ansatz=ry,layered", "method=fedavg,tomography")
    assert list(settings_in(result)) == ["ansatz", "method"]


def test_editing_your_own_class_replaces_its_results(cli):
    Path("mine/method").mkdir(parents=True)
    Path("mine/method/own.yaml").write_text("defaults: [fedavg, _self_]\n_target_: parts.Own\n")
    source = (
        "from qsd_flower.learning.methods.fedavg import AngleAveraging\n"
        "class Own(AngleAveraging):\n    def caveats(self, task):\n        return [{!r}]\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        for note, sigmas, computed in [("a", "0,1", 2), ("a", "1,2", 1), ("edited", "2,3", 2)]:
            Path("parts.py").write_text(source.format(note))
            importlib.invalidate_caches()
            words = ["method=own", f"sigma={sigmas}", "out=s"]
            result = without_report(*SMALL, *words, config_dir="mine")
            del sys.modules["parts"]
            assert result.computed == computed
    assert settings_in(result) == {"sigma": [2, 3]}
    assert all("edited" in run.summary["notes"] for run in result.runs)
    assert cli("report", "s")[0] == 0


def test_methods_as_objects_are_named_by_class_and_told_apart_by_fields():
    result = without_report(*SMALL, method=[scaled(1, lr=0.1), scaled(1, lr=0.3), "fedavg"])
    assert settings_in(result) == {
        "method": ["Scaled", "Scaled", "fedavg"],
        "method.lr": [0.1, 0.3, 0.1],
    }
    own, _, stock = result.runs
    assert (own.summary["method"], own.rounds.equals(stock.rounds)) == ("Scaled", True)


def test_classes_of_one_name_each_run_their_own_code():
    result = without_report(*SMALL, "out=s", method=[scaled(0), scaled(1)])
    assert [run.rounds.theta.eq(0).all() for run in result.runs] == [True, False]
    assert list(settings_in(result)) == ["method", "user_code.method"]
    assert without_report(*SMALL, "out=s", method=[scaled(0), scaled(1)]).computed == 0


@pytest.mark.parametrize("word", ["hydra/launcher=joblib", "runtime=deployment"])
def test_a_class_that_other_processes_cannot_import_is_refused(word):
    with pytest.raises(qsd_flower.InputError, match="define Scaled at the top of a module"):
        without_report(*SMALL, word, method=scaled(1))


def test_an_edited_class_does_not_resume_a_run(run):
    def interrupt(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(*SMALL, method=scaled(1), out="r", on_round=interrupt)
    with pytest.raises(qsd_flower.InputError, match="earlier code"):
        run(*SMALL, method=scaled(0.5), out="r")
    assert len(run(*SMALL, method=scaled(1), out="r").per_round) == 2


def test_a_folder_whose_config_is_damaged_is_not_trusted():
    (job,) = without_report(*SMALL, "out=s").job_ids
    Path("s/jobs", job, "config.yaml").write_text("[")
    result = without_report(*SMALL, "out=s")
    assert (result.computed, result.results.job.tolist()) == (1, [f"{job}-2"])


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
        Evaluator,
        "score",
        lambda self, *a: 1 / (self.datasets[0].population.sigma - 2) and score(self, *a),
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
