from pathlib import Path

import pytest
import yaml
from qiskit.circuit.library import real_amplitudes

from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import resolve
from qsd_flower.learning.methods.tomography import Tomography


def settings(words="", config=None, config_dir=None, **keywords):
    return resolve(gather(words.split(), keywords, config=config), config_dir)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("method=tomography", None),
        ("method=tomography problem=trine", None),
        ("method=tomography ansatz=ry", True),
        ("method=tomography problem=trine ansatz.layers=2", True),
        ("method=tomography ansatz=layered fit_ansatz=false", False),
        ("method=tomography fit_ansatz=true", True),
        ("method=fedavg ansatz=layered", None),
    ],
)
def test_tomography_fits_a_circuit_that_the_user_names(words, expected):
    assert settings(words).job.fit_ansatz is expected


def test_objects_name_a_circuit_and_states_do_not():
    class Mine(Tomography):
        pass

    states, method = ["00", "++"], Mine(shots=2)
    assert settings(method=method, problem=states).job.fit_ansatz is None
    assert settings(method=method, problem=states, ansatz=real_amplitudes(2)).job.fit_ansatz


def test_a_config_folder_may_name_the_circuit():
    Path("mine").mkdir()
    assert settings("method=tomography", config_dir="mine").job.fit_ansatz is None
    Path("mine/config.yaml").write_text("ansatz: rotation\n")
    assert settings("method=tomography", config_dir="mine").job.fit_ansatz is True


@pytest.mark.parametrize(
    ("first", "then", "expected"),
    [
        ("method=tomography", "seed=1", None),
        ("method=tomography ansatz=ry", "seed=1", True),
        ("method=tomography ansatz=layered fit_ansatz=null", "method.shots=4", None),
        ("method=tomography", "ansatz=layered", True),
        ("method=tomography problem=trine", "ansatz.layers=1", True),
        ("method=tomography ansatz=layered", "method=fedavg", None),
        ("method=fedavg problem=trine", "method=tomography", None),
        ("method=fedavg ansatz=layered", "method=tomography", True),
    ],
)
def test_a_stored_value_stands_until_the_method_or_circuit_changes(first, then, expected):
    Path("config.yaml").write_text(settings(first).to_yaml())
    assert settings(then, config="config.yaml").job.fit_ansatz is expected


def test_a_stored_config_without_the_setting_keeps_its_meaning():
    stored = yaml.safe_load(settings("method=tomography ansatz=layered").to_yaml())
    del stored["fit_ansatz"]
    Path("config.yaml").write_text(yaml.safe_dump(stored))
    assert settings(config="config.yaml").job.fit_ansatz is None


def test_a_stored_config_is_not_changed_by_a_config_folder():
    first = settings("method=tomography")
    Path("stored.yaml").write_text(first.to_yaml())
    Path("config.yaml").write_text("sigma: 1\nmethod: {lr: 0.3}\nnoise: {p: 0.1}\n")
    assert settings(config="stored.yaml", config_dir=".").to_yaml() == first.to_yaml()
