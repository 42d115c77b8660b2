import errno
import os
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from support import CHECKOUT

import qsd_flower

COUNTS = CHECKOUT / "tests/fixtures/version_1/counts.csv"
COMMANDS = {"fit": ["fit", COUNTS, "--out", "out"], "solve": ["solve", "trine", "--out", "out"]}
KILLED_AFTER = """
import os, pathlib, signal, sys
from qsd_flower.cli.main import main

def replace(scratch, target):
    os.replace(scratch, target)
    if str(target) == sys.argv[1]:
        os.kill(os.getpid(), signal.SIGKILL)

pathlib.Path.replace = replace
main(sys.argv[2:])
"""


def contents(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def cut_short(cli, monkeypatch):
    """Runs a command on a disk that is full from the file that `is_full` picks."""

    def call(kind, is_full):
        def replace(scratch, target):
            if is_full(target):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            os.replace(scratch, target)  # noqa: PTH105

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", replace)
            return cli(*COMMANDS[kind])

    return call


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_disk_that_fills_at_any_file_blocks_no_second_try(cli, cut_short, kind):
    cli(*COMMANDS[kind][:-1], "whole")
    for room in count():
        written = count()
        status, _, error = cut_short(kind, lambda _: next(written) >= room)  # noqa: B023
        if status == 0:
            break
        assert (status, error) == (1, "error: cannot write to out: No space left on device\n")
    assert room >= 4
    assert contents("out") == contents("whole")
    assert not list(Path("out").glob(".unfinished-*"))
    assert "already there" in cli(*COMMANDS[kind])[2]


@pytest.mark.parametrize("kind", COMMANDS)
@pytest.mark.parametrize("name", ["measurement.json", "measurement.qasm"])
def test_a_second_try_spares_what_the_user_wrote_in_between(cli, cut_short, kind, name):
    delivered = count()
    cut_short(kind, lambda target: target.parent.name == "out" and next(delivered) == 1)
    assert Path("out", f".unfinished-{kind}").exists()
    Path("out", name).write_text("mine")
    status, _, error = cli(*COMMANDS[kind])
    assert (status, f"already holds {name}" in error) == (2, True)
    assert Path("out", name).read_text() == "mine"


def test_an_unfinished_fit_is_no_other_commands_to_replace(cut_short):
    cut_short("fit", lambda target: target.name == "report.html")
    with pytest.raises(qsd_flower.InputError, match="already holds"):
        qsd_flower.solve("trine", out="out")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "last"),
    [
        ("fit", ".unfinished-fit/measurement.qasm"),
        ("fit", "measurement.json"),
        ("fit", "plots/states.png"),
        ("solve", "measurement.qasm"),
    ],
)
def test_a_killed_command_runs_again(cli, kind, last):
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER, f"out/{last}", *COMMANDS[kind]])
    assert killed.returncode == -signal.SIGKILL
    assert cli(*COMMANDS[kind])[0] == cli(*COMMANDS[kind][:-1], "whole")[0] == 0
    assert contents("out") == contents("whole")
