import numpy as np
import pytest

import qsd_flower
import qsd_flower.federation  # turns off Flower's telemetry, before any test imports Flower
from qsd_flower.cli.main import main


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("QSD_FLOWER_DEBUG", raising=False)


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture
def run(monkeypatch):
    """`qsd_flower.run` on NumPy, without the plot, which takes longer than a small job."""
    monkeypatch.setattr("qsd_flower.reporting.plots.convergence.draw_run", lambda *_: None)
    return lambda *words, **settings: qsd_flower.run("device=numpy", *words, **settings)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and returns (status, stdout, stderr)."""

    def call(*words):
        with pytest.raises(SystemExit) as exit_:
            main(list(map(str, words)))
        return exit_.value.code, *capsys.readouterr()

    return call
