"""Plots drawn by the second process are those that this one would draw."""

import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

from qsd_flower.reporting import painter

SUMMARY = {"labels": ["a", "b"], "confusion": [[0.9, 0.1], [0.3, 0.7]]}
pytestmark = pytest.mark.slow


def test_the_second_process_draws_the_same_file(tmp_path, monkeypatch):
    here = painter.draw("fit.draw_confusion", SUMMARY, tmp_path / "here")
    with painter.second_process():
        monkeypatch.setattr(painter, "_draw_here", None)
        there = painter.draw("fit.draw_confusion", SUMMARY, tmp_path / "there")
    assert there != here
    assert there.read_bytes() == here.read_bytes()


def test_a_plot_is_drawn_after_the_second_process_was_killed(tmp_path):
    others = set(multiprocessing.active_children())
    with painter.second_process():
        (process,) = set(multiprocessing.active_children()) - others
        os.kill(process.pid, signal.SIGKILL)
        assert painter.draw("fit.draw_confusion", SUMMARY, tmp_path / "plot").exists()


def test_an_error_in_drawing_reaches_the_caller(tmp_path):
    with painter.second_process(), pytest.raises(KeyError, match="labels"):
        painter.draw("fit.draw_confusion", {}, tmp_path / "plot")


def test_the_second_process_ends_when_the_command_is_killed():
    script = (
        "import os; from qsd_flower.reporting import painter\n"
        "with painter.second_process(): os.kill(os.getpid(), 9)"
    )
    # Its output stays open, and this call waits, for as long as either process lives.
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (-signal.SIGKILL, b"")
