"""Folders that release 0.1.0 wrote are recognised by their settings, whatever their names."""

import shutil
from pathlib import Path

import pytest
from support import CHECKOUT

import qsd_flower

STORED = CHECKOUT / "tests/fixtures/version_1"
SMALL = ["device=numpy", "clients=3", "samples=20", "repeats=4"]
UNFINISHED = {
    "balanced": "method=balanced",
    "fedavg": "",
    "local": "method=local",
    "lone": "clients=1",
    "pauli": "method=tomography problem=trine",
    "planar": "method=tomography",
    "trimmed": "method.average=trimmed",
    "uneven": "problem.priors=[0.8,0.2] method.gradient=gated",
}


def copy(name):
    return Path(shutil.copytree(STORED / name, "old"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("qsd_flower.api.sweep.report", lambda _: None)


def test_every_unfinished_run_is_listed():
    assert {path.name for path in (STORED / "unfinished").iterdir()} == {*UNFINISHED, "sweep"}


@pytest.mark.parametrize("by_config", [False, True])
@pytest.mark.parametrize("name", UNFINISHED)
def test_an_unfinished_run_resumes(run, caplog, name, by_config):
    folder = copy(f"unfinished/{name}")
    if by_config:
        result = run(config=folder / "config.yaml", out=folder)
    else:
        result = run(*SMALL, *UNFINISHED[name].split(), out=folder)
    assert "resuming after round 2" in caplog.text
    assert result.per_round["round"].tolist() == [1, 2, 3, 4]
    assert not list(folder.glob(".checkpoint-*"))


def test_a_circuit_named_in_the_same_command_does_not_hinder_a_resume(run, caplog):
    run(*SMALL, "method=tomography", "ansatz=ry", out=copy("unfinished/planar"))
    assert "resuming after round 2" in caplog.text


@pytest.mark.parametrize("word", ["seed=1", "method.lr=0.2", "noise.p=0.1", "class_ratio=0.5"])
def test_other_settings_do_not_resume(run, word):
    folder = copy("unfinished/fedavg")
    before = contents(folder)
    with pytest.raises(qsd_flower.InputError, match="unfinished run with other settings"):
        run(*SMALL, word, out=folder)
    assert contents(folder) == before


def test_an_edited_config_does_not_resume(run):
    config = copy("unfinished/fedavg") / "config.yaml"
    config.write_text(config.read_text().replace("seed: 0", "seed: 1"))
    with pytest.raises(qsd_flower.InputError, match="was edited"):
        run(config=config, out="old")


def test_a_finished_run_runs_again_from_its_config(run):
    old = qsd_flower.load_run(copy("run"))
    again = run(config="old/config.yaml")
    assert again.config["noise"]["p"] == 0.1
    assert again.optimal_success == pytest.approx(old.optimal_success)


def test_a_sweep_computes_only_what_is_new():
    before = contents(copy("sweep") / "jobs")
    result = qsd_flower.sweep(*SMALL, "sigma=0,2,3", out="old")
    assert result.computed == 1
    assert result.job_ids[:2] == ["9cfb8e1fa498fc25", "c8d50ea85785771e"]
    assert list(result.results)[:2] == ["sigma", "angular_distance_mean"]
    assert result.results.sigma.tolist() == [0, 2, 3]
    assert before.items() <= contents(Path("old/jobs")).items()


def test_a_sweep_is_recognised_by_a_jobs_config():
    config = copy("sweep") / "jobs/9cfb8e1fa498fc25/config.yaml"
    result = qsd_flower.sweep("sigma=0,2", config=config, out="old")
    assert (result.computed, list(result.results)[1]) == (0, "angular_distance_mean")


def test_an_unfinished_sweep_goes_on():
    result = qsd_flower.sweep(*SMALL, "method=local,tomography", out=copy("unfinished/sweep"))
    assert (result.computed, result.job_ids) == (1, ["787e6f97fe8a6487", "3bb4874425e433a0"])
    assert list(result.results)[:2] == ["method", "angular_distance_mean"]


def test_a_sweeps_job_goes_on_from_its_checkpoint(caplog):
    job = copy("unfinished/sweep") / "jobs/3bb4874425e433a0"
    shutil.copytree(STORED / "unfinished/planar", job, dirs_exist_ok=True)
    assert not qsd_flower.sweep(*SMALL, "method=local,tomography", out="old").failures
    assert "resuming after round 2" in caplog.text


def test_a_reproduction_computes_nothing_again():
    before = contents(copy("reproduction") / "fig2b/jobs")
    qsd_flower.reproduce("fig2b", repeats=4, out="old")
    assert contents(Path("old/fig2b/jobs")) == before


@pytest.mark.parametrize("name", ["run", "fit", "solve", "sweep", "reproduction"])
def test_a_run_leaves_a_finished_folder_alone(run, name):
    before = contents(copy(name))
    with pytest.raises(qsd_flower.InputError, match="already holds"):
        run(*SMALL, out="old")
    assert contents(Path("old")) == before


def test_rows_that_version_1_scored_otherwise_do_not_mix_with_new_ones():
    for path in copy("sweep").glob("jobs/*/config.yaml"):
        path.write_text(path.read_text().replace("readout: 0.0", "readout: 0.2"))
    before = contents(Path("old/jobs"))
    result = qsd_flower.sweep(*SMALL, "sigma=0,3", "noise.readout=0.2", out="old")
    assert (result.computed, result.results.sigma.tolist()) == (2, [0, 3])
    assert result.results.success_probability_mean.max() < 0.7122
    assert contents(Path("old/jobs")).items() >= before.items()
