"""The fields of `balanced`, and the benchmark that tunes them."""

import runpy
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
import yaml
from support import CHECKOUT

from qsd_flower import InputError
from qsd_flower.components import CONF, build
from qsd_flower.learning.methods.balanced import Balanced

SHIPPED = yaml.safe_load((CONF / "method/balanced.yaml").read_text("utf-8"))
OUT_OF_RANGE = {
    "local_decay": [-0.1, 3],
    "local_growth": [0, 1.5],
    "server_decay": [-0.1, 3],
    "steady_tick": [-0.1, 1.1],
    "memory": [-0.1, 1],
    "left_behind": [0, float("inf")],
    "burn_in": [-1, 1e4],
}
SMALL = ["method=balanced", "ansatz=rotation", "clients=3", "samples=40", "repeats=8"]


@pytest.fixture(scope="module")
def tuning():
    return SimpleNamespace(**runpy.run_path(str(CHECKOUT / "benchmarks/tune_balanced.py")))


def test_the_class_defaults_are_those_in_conf():
    fields = msgspec.structs.fields(Balanced)
    defaults = {one.name: one.default for one in fields if not one.required and one.name != "name"}
    assert defaults == {name: SHIPPED[name] for name in OUT_OF_RANGE}


@pytest.mark.parametrize("name", OUT_OF_RANGE)
def test_a_value_out_of_range_is_refused(name):
    for value in [*OUT_OF_RANGE[name], float("nan")]:
        with pytest.raises(InputError, match=rf"method\.{name}: expected"):
            build(SHIPPED | {name: value}, Balanced, "method")


@pytest.mark.parametrize("name", OUT_OF_RANGE)
def test_each_mechanism_can_be_removed(run, tuning, name):
    with np.errstate(all="raise", under="ignore"):
        changed = run(*SMALL, f"method.{name}={tuning.REMOVALS[name][name]}", out="changed")
    assert changed.success_probability.mean != run(*SMALL).success_probability.mean


@pytest.mark.parametrize(("left_behind", "average"), [(1e6, 1 / 5), (1, 1 / 3), (0.01, 1)])
def test_the_average_forgets_when_it_is_left_behind(left_behind, average):
    """Four iterates averaged 0, and the fifth rests at 1."""
    method = build(SHIPPED | {"left_behind": left_behind, "burn_in": 0}, Balanced, "method")
    values = {"round": 5, "theta": 1, "average": 0, "weight": 4, "square": 1, "clock": 1}
    state = {name: np.full((1, 1), value, float) for name, value in values.items()}
    still = np.zeros((1, 1))
    after = method._step(state | {"gradient": still}, still)
    assert after["average"].item() == pytest.approx(average, abs=1e-3)


def test_the_sets_share_no_problem(tuning):
    trials = [trial for name in tuning.SETS for trial in tuning.draw_trials(name, 0, 1, 2)]
    assert len({str(trial.settings.job.problem) for trial in trials}) == len(trials) == 12


def test_variants_share_their_random_numbers(tuning):
    trial = tuning.Trial("rotation", np.random.default_rng(0), 8)
    assert trial.log_excess({}) == trial.log_excess(tuning.parse_fields("memory=0.88,lr=0.2"))
    assert trial.log_excess({}) != trial.log_excess({"memory": 0})


def test_a_cost_is_a_geometric_mean(tuning):
    assert tuning.cost(np.log([1, 4])) == "+100.0% ± 138.6%"


def test_the_search_mends_a_bad_field(tuning):
    trial = tuning.Trial("one angle", np.random.default_rng(0), 8)
    trial.settings.job.method["server_lr"] = 0.05
    found = tuning.search([trial], passes=1)
    assert found["server_lr"] > 0.05
    assert trial.log_excess(found) < trial.log_excess({})
