"""A server that stays up, and its labs, keep nothing of finished runs and idle cheaply."""

import importlib
import time
from pathlib import Path

import pytest

import qsd_flower.federation  # noqa: F401  (switches Flower's telemetry off)


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("server")


def test_the_superlink_frees_finished_runs_and_no_other(monkeypatch):
    from flwr.supercore.object_store.in_memory_object_store import InMemoryObjectStore
    from flwr.superlink.federation import NoOpFederationManager

    from qsd_flower.federation.flower_superlink import RUNS_ON_RECORD, LastingState

    monkeypatch.setattr("gc.collect", lambda: 0)  # for speed
    state = LastingState(NoOpFederationManager(), InMemoryObjectStore())

    def start(number):
        from flwr.proto.message_pb2 import ObjectTree

        run_id = state.create_run("", "", "", {}, "federation", None, "me", "flwr-serverapp")
        state.object_store.preregister(run_id, ObjectTree(object_id=f"{number:064x}"))
        task_id = state.run_ids[run_id].run.primary_task_id
        state.add_task_log(task_id, "a line")
        return run_id, task_id

    running, _ = start(0)
    for number in range(1, 30):
        assert state.finish_task(start(number)[1], "failed", "")
    assert list(state.object_store.store) == [f"{0:064x}"]
    assert running in state.run_ids
    sizes = [len(store) for store in vars(state).values() if isinstance(store, dict)]
    assert max(sizes) == RUNS_ON_RECORD + 1


@pytest.mark.slow
def test_labs_behind_nginx_give_the_numbers_of_one_process(bench):
    rows = list(bench.many_labs(6, idle_seconds=0.1))
    assert [row.met for row in rows if row.target] == [True, True], rows


@pytest.mark.slow
def test_a_lab_polls_seldom_when_idle_and_forgets_finished_runs(bench, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SPY)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    polls = tmp_path / "polls"
    with bench.federation(2, crowds=1) as net:
        time.sleep(3)
        assert len(polls.read_text().splitlines()) <= 6
        bench.mixed_run(net, 6)
        bench.mixed_run(net, 7)
        runs, contexts, tasks, objects = map(int, polls.read_text().splitlines()[-1].split())
        assert (runs, contexts, tasks, objects) == (1, 1, 0, 0)
        assert len(list(net.folder.glob("home/qsd-flower/*/replaceable"))) == 1


SPY = """
import pathlib, sys

if any(word.endswith("server.py") for word in sys.orig_argv):
    from qsd_flower.federation.flower_supernode import _Node

    def pull(node, pull=_Node.pull):
        state = node.state
        kept = state.run_store, state.run_series_context_store, state.task_store, node.objects
        with pathlib.Path(__file__).with_name("polls").open("a") as polls:
            print(*map(len, kept), file=polls)
        return pull(node)

    _Node.pull = pull
"""
