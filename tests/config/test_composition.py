import inspect
from pathlib import Path

import hydra
import pytest
import yaml
from hydra.core.global_hydra import GlobalHydra

import qsd_flower
from qsd_flower.config.composition import compose
from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import resolve

EXPERIMENT = """\
# @package _global_
defaults:
  - override /method: balanced
  - override /problem: trine
sigma: 1
method: {lr: 0.5}
"""


def write(files):
    for name, text in files.items():
        Path("mine", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mine", name).write_text(text)


@pytest.fixture
def show(cli):
    """The jobs that a command would run, with `mine/` as its config folder."""
    Path("mine").mkdir()

    def call(*words):
        status, out, error = cli("run", "--cfg", "job", "--config-dir", "mine", *words)
        assert (status, error) == (0, "")
        jobs = list(yaml.safe_load_all(out))
        return jobs if len(jobs) > 1 else jobs[0]

    return call


def test_a_group_file_may_interpolate(show):
    write({"method/tied.yaml": "defaults: [fedavg, _self_]\nlr: ${sigma}\n"})
    assert show("method=tied")["method"]["lr"] == 4
    assert [job["method"]["lr"] for job in show("-m", "method=tied", "sigma=1,2")] == [1, 2]


def test_words_may_interpolate(show, monkeypatch):
    monkeypatch.setenv("SEED", "7")
    job = show("seed=${oc.env:SEED}", "clients=2", "samples=[${seed},3]")
    assert (job["seed"], job["samples"]) == (7, [7, 3])


def test_an_experiment_file_sets_groups_and_values_under_the_command_line(show):
    write({"experiment/budget.yaml": EXPERIMENT})
    job = show("+experiment=budget", "sigma=2")
    assert (job["method"]["name"], job["method"]["lr"], job["sigma"]) == ("balanced", 0.5, 2)
    assert job["ansatz"]["name"] == "real_layered"
    assert show("++experiment=budget", "method=local")["method"]["name"] == "local"


def test_glob_finds_only_the_users_experiments(show):
    write({"experiment/a.yaml": EXPERIMENT, "experiment/b.yaml": "# @package _global_\nsigma: 3"})
    assert [job["sigma"] for job in show("-m", "+experiment=glob(*)")] == [1, 3]


def test_a_folder_named_for_a_setting_is_no_group():
    write({"out/config.yaml": "sigma: 1\n"})
    assert resolve({"out": "there"}, "mine").out == Path("there")


def test_words_may_interpolate_into_a_stored_config(show):
    Path("stored.yaml").write_text(resolve({"sigma": 0.5}).to_yaml())
    assert show("--config", "stored.yaml", "method.lr=${sigma}")["method"]["lr"] == 0.5


def test_keys_may_be_forced_added_and_deleted(show):
    write({"method/extra.yaml": "defaults: [fedavg, _self_]\nstray: 1\n"})
    assert show("++method=local", "++method.lr=0.3")["method"]["lr"] == 0.3
    assert "stray" not in show("method=extra", "~method.stray")["method"]
    assert compose(gather(["+method.new=1"], {}))["method"]["new"] == 1
    assert show("faults={labs:2}")["faults"]["labs"] == 2


def test_glob_sweeps_a_groups_options(show):
    write({"method/fed2.yaml": "defaults: [fedavg, _self_]\nname: fed2\n"})
    names = [job["method"]["name"] for job in show("-m", "method=glob(fed*)")]
    assert {"fed2", "fedavg"} <= set(names) and "local" not in names
    problems = show("-m", "problem=glob(*,exclude=b*)")
    assert [job["problem"]["name"][0] for job in problems] == ["p", "t", "t", "t", "z"]


@pytest.mark.parametrize(
    "choice",
    [
        "defaults: [{method: local}, _self_]",
        "defaults: [{override method: local}]",
        "method: local",
    ],
)
def test_the_users_config_lies_over_ours(show, choice):
    write({"config.yaml": f"{choice}\nsigma: 1\nnoise: {{p: 0.2}}\nseed: 3\n"})
    job = show("seed=5")
    assert (job["method"]["name"], job["sigma"], job["noise"]["p"]) == ("local", 1, 0.2)
    assert (job["seed"], job["clients"]) == (5, 10)


def test_a_copy_of_our_config_may_be_edited(show):
    from qsd_flower.components import CONF

    write({"config.yaml": (CONF / "config.yaml").read_text().replace("clients: 10", "clients: 4")})
    assert show() == resolve({"clients": 4}).config


def test_an_edit_between_two_calls_is_seen(show):
    for sigma in (1, 2):
        write({"config.yaml": f"sigma: {sigma}\n"})
        assert show()["sigma"] == sigma


def test_sweeper_params_make_a_sweep(show):
    params = "hydra:\n  sweeper:\n    params:\n      sigma: 0,1\n      seed: range(2)\n"
    Path("sweep.yaml").write_text(params)
    assert len(show("-m", "--config", "sweep.yaml")) == 4
    assert len(show("-m", "+hydra.sweeper.params.sigma='0,1,2'")) == 3
    assert len(show("hydra.mode=MULTIRUN", "sigma=0,1")) == 2
    write({"config.yaml": params})
    assert [(job["sigma"], job["seed"]) for job in show("-m", "sigma=3")] == [(3, 0), (3, 1)]
    assert show()["sigma"] == 4
    write({"config.yaml": params + "  mode: MULTIRUN\n"})
    assert len(show()) == 4


def test_hydras_run_folder_is_out():
    assert resolve(gather(["hydra.run.dir=a${seed}"], {})).out == Path("a0")
    write({"config.yaml": "hydra:\n  run:\n    dir: runs/${method.name}\n"})
    assert resolve({}, "mine").out == Path("runs/fedavg")
    assert resolve({"out": "there"}, "mine").out == Path("there")


def test_the_users_config_may_name_a_sweeps_folder_and_launcher():
    from qsd_flower.config.composition import Composer
    from qsd_flower.config.grid import sweep_settings

    launcher = "defaults: [{override hydra/launcher: joblib}]\n"
    write({"config.yaml": launcher + "hydra: {sweep: {dir: s}, launcher: {n_jobs: 3}}\n"})
    values = sweep_settings({}, Composer("mine"))
    assert (values["out"], values["hydra/launcher"]) == ("s", "joblib")
    assert values["++hydra.launcher.n_jobs"] == "3"


@pytest.mark.parametrize("label", ["${seed}", "\\${seed}", "${", "???", "<slot 0>", "a\\"])
def test_labels_and_paths_stay_text(run, label):
    states = [{"name": label, "ket": [1, 0]}, {"name": "B", "ket": [0, 1]}]
    Path("${seed}.yaml").write_text(yaml.safe_dump({"states": states}))
    first = run("problem.file=${seed}.yaml", samples=5, out=Path("a${seed}"))
    again = run("out=b${seed}", config="a${seed}/config.yaml")
    assert first.summary["labels"] == again.summary["labels"] == [label, "B"]
    assert again.out == Path("b0")


def test_labels_in_a_group_file_stay_text(show):
    states = 'states: [{name: "${seed}", label: "0"}, {name: "${", label: "1"}]\n'
    write({"problem/odd.yaml": "_target_: qsd_flower.quantum.problems.ListedStates\n" + states})
    assert [one["name"] for one in show("problem=odd")["problem"]["states"]] == ["${seed}", "${"]


def test_the_callers_hydra_is_undisturbed():
    write({"app/config.yaml": "theirs: 1\n", "config.yaml": "sigma: 1\n"})
    with hydra.initialize_config_dir(str(Path("mine/app").resolve()), "app", version_base="1.2"):
        assert resolve({}, "mine").job.sigma == 1
        theirs = hydra.compose("config", return_hydra_config=True)
        assert (theirs.theirs, theirs.hydra.job.name) == (1, "app")
        assert str(hydra.version.getbase()) == "1.2"
    assert not GlobalHydra.instance().is_initialized()


def test_hydra_composes_once_for_each_choice_of_groups(show, monkeypatch):
    calls, original = [], hydra.compose
    monkeypatch.setattr(hydra, "compose", lambda *a, **k: calls.append(a) or original(*a, **k))
    assert len(show("-m", "method=local,fedavg", "sigma=range(10)", "noise.p=0,0.1")) == 40
    assert len(calls) == 3  # the third finds the sweep's own settings in the user's files


@pytest.mark.parametrize(
    ("files", "words", "message"),
    [
        ({}, "seed=${nothing}", "seed: Interpolation key 'nothing' not found"),
        ({}, "out=${", "out: "),
        ({}, "seed=${repeats} repeats=${seed}", "ecursive"),
        ({}, "+sigma=1", "already at 'sigma'"),
        ({}, "~nothing", "'nothing' does not exist"),
        ({}, "~runtime", "runtime: expected"),
        ({}, "~sigma", "missing required field sigma"),
        ({}, "faults=1", "faults: expected"),
        ({}, "faults.lab=1", "did you mean faults.labs?"),
        ({}, "+experiment=fig2a", "qsd-flower reproduce fig2a"),
        ({}, "+experiment=x", "--config-dir has experiment/x.yaml"),
        ({}, "hydra/launcher=joblib", "add -m"),
        ({}, "-m method=glob(x*)", "matches none of balanced"),
        ({}, "-m sigma=interval(0,1)", "range(start,stop,step)"),
        ({}, "hydra.job.chdir=true", "a run takes hydra.run.dir"),
        ({"experiment/a.yaml": EXPERIMENT}, "experiment=a", "use +experiment=a"),
        ({"config.yaml": "- 1\n"}, "", "config.yaml: expected settings"),
        ({"config.yaml": "sigmaa: 1\n"}, "", "sigmaa"),
        ({"config.yaml": "defaults: [absent]\n"}, "", "absent"),
        ({"config.yaml": "hydra: 1\n"}, "", "hydra: expected"),
        ({"method/bad.yaml": "lr: [\n"}, "method=bad", "bad.yaml"),
        ({"method/bad.yaml": "lr: 1\n"}, "method=bad", "method: "),
    ],
)
def test_bad_input_gets_one_line(cli, files, words, message):
    write({"notes.txt": ""} | files)
    status, out, error = cli("run", "--config-dir", "mine", *words.split())
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error


@pytest.mark.parametrize("function", ["run", "sweep"])
def test_every_setting_is_a_keyword_that_an_editor_can_show(function):
    assert compose({}).keys() <= inspect.signature(getattr(qsd_flower, function)).parameters.keys()


def test_keywords_may_be_dotted_nested_or_none(run):
    first = run("noise.p=0.1", samples=5, class_ratio=0.5, faults={"labs": 1}, **{"method.lr": 0.3})
    config = run(config=first.out / "config.yaml", class_ratio=None).config
    assert (config["method"]["lr"], config["faults"]["labs"]) == (0.3, 1)
    assert (config["class_ratio"], config["noise"]["p"]) == (None, 0.1)
