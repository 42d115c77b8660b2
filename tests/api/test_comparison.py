from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

import qsd_flower
from qsd_flower.learning.methods.tomography import Tomography

SMALL = ["device=numpy", "samples=10", "clients=3", "repeats=12"]


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    monkeypatch.setattr("qsd_flower.reporting.plots.sweep.draw_sweep", lambda *_: [])


def last(folder, job, metric):
    rounds = pd.read_csv(folder / "jobs" / job / "rounds.csv")
    return rounds[rounds["round"] == rounds["round"].max()][metric].to_numpy()


def test_differences_are_paired_within_each_cell():
    result = qsd_flower.sweep(*SMALL, "sigma=0,3", "method=local,fedavg,tomography")
    table, jobs = result.comparison, result.results.set_index(["sigma", "method"]).job
    assert len(table) == 2 * 2 * 2
    for row in table.itertuples():
        own, first = (
            last(result.out, jobs[row.sigma, name], row.metric) for name in (row.method, "local")
        )
        low, high = stats.ttest_rel(own, first).confidence_interval()
        assert row.difference == pytest.approx(own.mean() - first.mean())
        assert row.ci95_low - 1e-12 <= low < high <= row.ci95_high + 1e-12
        assert min(abs(row.ci95_low - low), abs(row.ci95_high - high)) < 1e-12
    stored = pd.read_csv(result.out / "comparison.csv")
    assert list(stored.difference) == pytest.approx(list(table.difference))


def test_a_method_that_learns_the_same_differs_by_nothing():
    class Twin(Tomography):
        pass

    table = qsd_flower.sweep(*SMALL, method=["tomography", Twin(shots=2)]).comparison
    assert len(table) == 2
    assert table[["difference", "ci95_low", "ci95_high"]].abs().max().max() < 1e-9


def test_a_groups_key_goes_to_the_options_that_have_it():
    words = [*SMALL, "method=tomography,fedavg", "method.lr=0.1,0.3", "method.gradient=two_shot"]
    result = qsd_flower.sweep(*words)
    assert (len(result.job_ids), result.computed, result.failures) == (3, 3, {})
    assert set(result.comparison["method.lr"]) == {0.1, 0.3}
    assert result.comparison.equal_shots.all()
    with pytest.raises(qsd_flower.InputError, match=r"unknown key method\.rate"):
        qsd_flower.sweep(*SMALL, "method=tomography,fedavg", "method.rate=1")


def test_methods_meet_at_the_same_settings_and_the_latest_sweep_names_the_baseline():
    qsd_flower.sweep(*SMALL, "method=local,fedavg", "method.lr=0.1,0.3", out="s")
    table = qsd_flower.sweep(*SMALL, "method=fedavg,local", out="s").comparison
    assert list(table["method.lr"]) == list(table["baseline_method.lr"]) == [0.1, 0.1, 0.3, 0.3]
    assert set(table.baseline_method) == {"fedavg"}


@pytest.mark.parametrize(("problem", "gradient"), [("zero_plus", "two_shot"), ("trine", "spsa")])
def test_the_advice_on_unequal_shots_makes_them_equal(cli, problem, gradient):
    words = ["run", "-m", *SMALL, f"problem={problem}", "method=fedavg,tomography"]
    printed = " ".join(cli(*words, "out=s")[1].split())
    assert f"method.gradient={gradient} makes them equal" in printed
    assert "Shots are not equal" in Path("s/report.html").read_text()
    status, printed, _ = cli(*words, f"method.gradient={gradient}")
    assert (status, "60 each" in printed, "not equal" in printed) == (0, True, False)


def test_one_repeat_has_no_interval_and_one_method_no_comparison():
    table = qsd_flower.sweep(*SMALL, "repeats=1", "method=local,fedavg").comparison
    assert list(table.ci95_low) == [None, None]
    assert qsd_flower.sweep(*SMALL, "sigma=0,1").comparison.empty


def test_shots_for_each_sample_count_the_labs_that_were_asked(cli):
    """In floating point, 0.28 × 25 is just above 7."""
    words = ["device=numpy", "clients=25", "participation=0.28", "samples=2", "repeats=2"]
    printed = " ".join(cli("run", "-m", *words, "method=fedavg,tomography")[1].split())
    assert "tomography takes 2 (shots=2)" in printed
