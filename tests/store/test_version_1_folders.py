"""The finished folders that 0.1.0 wrote. Every test works on a copy."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import CHECKOUT, success

import qsd_flower

STORED = CHECKOUT / "tests/fixtures/version_1"
RUNS = sorted(
    str(path.parent.relative_to(STORED))
    for path in STORED.rglob("rounds.csv")
    if "unfinished" not in path.parts
)
DRAWN = (".png", ".pdf", ".html", ".tex")


def copy(name):
    return Path(shutil.copytree(STORED / name, "old"))


def contents(folder, keep=lambda path: True):
    files = [path for path in folder.rglob("[!.]*") if path.is_file() and keep(path)]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def data(folder):
    return contents(folder, lambda path: path.suffix not in DRAWN)


def spares(folder):
    return sorted(path.name for path in folder.rglob("?*.qsd-flower*"))


@pytest.mark.parametrize("name", RUNS)
def test_a_run_opens_whole(name):
    run = qsd_flower.load_run(copy(name))
    last = run.rounds[run.rounds["round"] == run.summary["rounds"]]
    assert len(last) == run.config["repeats"] == 4
    assert last.angular_distance.mean() == pytest.approx(run.angular_distance.mean)
    assert run.per_round.success_probability_mean.iloc[-1] == pytest.approx(
        run.success_probability.mean
    )
    assert run.per_round.labs[0].startswith("0 1 2")
    assert run.measurement.povm.sum(axis=0) == pytest.approx(np.eye(2))


@pytest.mark.parametrize("name", ["run", "sweep", "reproduction", "fit"])
def test_a_report_replaces_the_old_one_and_no_result(cli, name):
    folder = copy(name)
    assert cli("report", folder) == (0, "old/report.html\n", "")
    page = (folder / "report.html").read_text()
    assert 'name="generator"' in page
    assert page.count("<img") == {"run": 2, "sweep": 4, "reproduction": 1, "fit": 2}[name]
    assert (spares(folder), data(folder)) == ([], data(STORED / name))


def test_old_plots_are_replaced_when_they_change(monkeypatch):
    monkeypatch.setattr("qsd_flower.reporting.plots.canvas.COLOURS", ["red"])
    qsd_flower.report(folder := copy("sweep"))
    old, new = contents(STORED / "sweep/plots"), contents(folder / "plots")
    assert old.keys() == new.keys() - {"shots.png", "shots.pdf"}
    assert all(old[name] != new[name] for name in old)


def test_what_the_user_changed_in_an_old_folder_stays():
    folder, own = copy("sweep"), io.BytesIO()
    Figure().savefig(own, format="pdf")
    old = contents(folder)
    changed = {
        "report.html": old["report.html"].replace(b"</body>", b"<p>Ask Ada</p></body>"),
        "plots/bloch.png": old["plots/comparison.png"] + b"retouched",
        "plots/comparison.pdf": own.getvalue(),
        "plots/convergence.pdf": old["plots/convergence.pdf"] + b"annotation\n%%EOF\n",
    }
    for name, content in changed.items():
        (folder / name).write_bytes(content)
    assert qsd_flower.report(folder).name == "report.qsd-flower.html"
    assert contents(folder).items() >= changed.items()


@pytest.mark.parametrize("is_edited", [False, True])
def test_an_old_sweeps_table_grows_unless_it_was_edited(is_edited):
    table = copy("sweep") / "results.csv"
    text = table.read_text().replace(",0.", ",0.0", is_edited)
    table.write_text(text)
    small = {"device": "numpy", "clients": 3, "samples": 20, "repeats": 4}
    assert len(qsd_flower.sweep(**small, seed=[7], out="old").results) == 3
    assert (table.read_text() == text) == is_edited
    assert spares(table.parent) == ["results.qsd-flower.csv"] * is_edited


def test_a_reproduction_runs_again_and_grows():
    folder = copy("reproduction")
    again = qsd_flower.reproduce("fig2b", repeats=4, out=folder)
    assert again.comparison.verdict.tolist() == ["agrees"]
    assert data(folder / "fig2b/jobs") == data(STORED / "reproduction/fig2b/jobs")
    qsd_flower.reproduce("fig2a", repeats=4, out=folder)
    assert "\nfig2a," in (folder / "comparison.csv").read_text()
    assert spares(folder) == []


@pytest.mark.parametrize("name", ["run", "fit", "solve"])
def test_a_stored_measurement_scores_new_counts(name):
    folder = copy(name)
    stored = json.loads((folder / "measurement.json").read_text())
    povm = np.array(stored["povm"], object).astype(complex)
    # Every label is |0⟩ or |1⟩, in turn, so the counts can be exact.
    bits = {label: place % 2 for place, label in enumerate(stored["labels"])}
    even = {"0": 500, "1": 500}
    counts = {label: {"X": even, "Y": even, "Z": {str(bit): 1000}} for label, bit in bits.items()}
    expected = success(povm, [np.diag([1 - bit, bit]) for bit in bits.values()])
    assert qsd_flower.score(folder, counts).success_probability == pytest.approx(expected)


@pytest.mark.parametrize("name", ["fit", "solve"])
def test_a_finished_measurement_is_not_written_over(cli, name):
    folder = copy(name)
    for command in (["fit", STORED / "counts.csv"], ["solve", "trine"]):
        assert cli(*command, "--out", folder)[0] == 2
    assert contents(folder) == contents(STORED / name)
