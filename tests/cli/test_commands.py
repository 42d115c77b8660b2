import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sigmaa=1", "unknown key sigmaa; did you mean sigma?"),
        ("+extra=1", "unknown field extra"),
        ("sigma=-1", "sigma: expected float >= 0.0, got -1"),
        ("sigma=nan", "sigma: expected"),
        ("sigma=inf", "sigma: expected"),
        ("sigma=1,2", "add -m"),
        ("sigma", "expected key=value"),
        ("noise.p=1.5", "noise.p: expected float <= 1.0, got 1.5"),
        ("noise.p=nan", "noise.p: expected"),
        ("noise.p=[0,0.1]", "one value per client (10), got 2"),
        ("noise=0.1", "noise: expected"),
        ("clients=0", "clients: expected int >= 1, got 0"),
        ("repeats=2.5", "repeats: expected int, got 2.5"),
        ("repeats=100000000 clients=1000", "GB of memory"),
        ("samples=100000000", "at most 100,000 rounds"),
        ("clients=100000 samples=100000", "clients × rounds"),
        ("priors=[0.3,0.7]", "did you mean problem.priors?"),
        ("-m sigma=range(0,1,x)", "range(start,stop,step)"),
        ("-m sigma=range(0,1,0)", "range(start,stop,step)"),
        ("-m sigma=0,1 hydra/launcher=joblib hydra.launcher.n_jobs=0", "1 or more"),
        ("method=sgd", "method: expected one of balanced, central, fedadam, fedavg"),
        ("method=1", "method: expected"),
        ("method.lr=nan", "method.lr: expected"),
        ("method.gradient=exact", "expected one of auto, gated, two_shot, spsa"),
        ("method=tomography method.lr=1", "method=tomography has shots"),
        ("problem=trine ansatz=ry", "use ansatz=layered"),
        ("problem=trine ansatz.ancillas=0", "2 outcomes for 3 classes"),
        ("problem=trine class_ratio=0.5", "2 classes"),
        ("problem.file=absent.json", "absent.json: No such file"),
        ("faults.labs=11", "at most clients"),
        ("device=backend device.backend=ibm_torino", "a snapshot such as fake_manila"),
        ("hydra.job.name=x", "unknown key"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(cli, words, message):
    status, out, error = cli("run", *words.split())
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        ("--help", "numpy hydra"),
        ("run sigma=-1", "flwr qiskit matplotlib pandas"),
        ("run device=numpy samples=5", "qiskit qiskit_aer ray pandas"),
    ],
)
def test_heavy_imports_happen_only_where_needed(words, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "qsd_flower", *words.split()]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "qsd_flower.cli.main" in imported
    assert imported.isdisjoint(unwanted.split())
