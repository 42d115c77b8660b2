"""The package as users install it, away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import CHECKOUT

import qsd_flower


@pytest.mark.slow
@pytest.mark.parametrize(
    "source", [str(CHECKOUT), f"git+{CHECKOUT.as_uri()}"], ids=["wheel", "git"]
)
def test_it_runs_when_installed(source, monkeypatch):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "site"]
    subprocess.run([*pip, source], check=True)
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))
    where = "from qsd_flower.components import CONF; print(CONF)"
    found = subprocess.run([sys.executable, "-c", where], capture_output=True, text=True).stdout
    assert Path(found.strip()) == Path("site/qsd_flower/conf").resolve()
    subprocess.run(["site/bin/qsd-flower", "run", "samples=10", "out=there"], check=True)
    assert qsd_flower.load_run("there").rounds.equals(qsd_flower.run(samples=10).rounds)
