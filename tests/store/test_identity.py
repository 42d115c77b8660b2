import copy

import pytest

from qsd_flower.config.settings import resolve
from qsd_flower.learning.methods.fedavg import AngleAveraging
from qsd_flower.store.identity import Identities


class Extended(AngleAveraging, kw_only=True):
    added_later: float = 0.5


def config(**values):
    return copy.deepcopy(resolve({"device": "numpy"} | values).config)


def same(stored, asked):
    identities = Identities([asked])
    return identities.of(stored) == identities.of(asked)


def extended(**fields):
    spec = config()["method"] | {"_target_": f"{__name__}.Extended"}
    return config(method=spec | fields)


def test_module_paths_do_not_count():
    asked, stored = config(**{"noise.p": 0.1}), config(**{"noise.p": 0.1})
    stored["device"]["_target_"] = "qsd_flower.elsewhere.NumpyDevice"
    stored["noise"]["channels"]["p"] = "qsd_flower.elsewhere.Depolarizing"
    assert same(stored, asked)


def test_settings_added_later_do_not_count_at_their_defaults():
    stored = extended()
    stored["method"]["_target_"] = "a_module_since_renamed.Extended"
    del stored["method"]["added_later"], stored["fit_ansatz"], stored["problem"]["priors"]
    del stored["noise"]["readout"], stored["noise"]["channels"]["readout"]
    assert same(stored, extended())
    assert not same(stored, extended(added_later=0.6))


def test_spelling_does_not_count():
    stored = config(sigma=2)
    stored["sigma"], stored["problem"]["states"][0]["ket"] = 2, (1.0, 0.0)
    assert same(dict(reversed(stored.items())), config(sigma=2.0))


@pytest.mark.parametrize(
    "values",
    [
        {"seed": 1},
        {"class_ratio": 0},
        {"fit_ansatz": False},
        {"method.lr": 0.2},
        {"noise.p": [0] * 9 + [0.1]},
        {"problem.priors": [0.4, 0.6]},
        {"faults.labs": 1},
        {"device": "aer"},
        {"runtime": "simulation"},
    ],
    ids=str,
)
def test_every_setting_counts(values):
    assert not same(config(), config(**values))


def test_the_order_of_channels_counts():
    asked, stored = (config(**{"noise.damping": 0.1, "noise.p": 0.1}) for _ in range(2))
    stored["noise"]["channels"] = dict(reversed(stored["noise"]["channels"].items()))
    assert not same(stored, asked)


def test_a_users_class_is_not_ours_of_the_same_name():
    stored = config()
    stored["method"]["_target_"] = "mine.AngleAveraging"
    assert not same(stored, config())


@pytest.mark.parametrize(
    ("code", "resumes"),
    [({}, True), ({"device": "other"}, True), ({"method": "other"}, False)],
)
def test_a_resume_minds_the_stored_code_of_all_but_the_device(code, resumes):
    asked = extended()
    assert Identities([asked]).resumes(asked | {"user_code": code}, asked) is resumes


def test_a_resume_may_change_its_runtime_but_not_a_stored_fit_ansatz():
    identities = Identities([])
    assert identities.resumes(config(runtime="simulation"), config())
    assert not identities.resumes(config(), config(fit_ansatz=True))
