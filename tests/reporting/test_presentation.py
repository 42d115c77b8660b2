from pathlib import Path

import pytest
from matplotlib.figure import Figure
from support import random_states, sample_counts

import qsd_flower
from qsd_flower.reporting.latex import write_latex
from qsd_flower.reporting.plots.panels import Layout

SMALL = ["device=numpy", "samples=20", "clients=3", "repeats=6"]


@pytest.fixture
def figures(monkeypatch):
    """Those that were drawn, which are not rendered."""
    drawn = {}
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.setdefault(figure))
    return drawn


def test_a_grid_has_titles_and_one_logarithmic_scale_of_excess_error(figures):
    words = ["problem=trine", "sigma=2,0", "noise.p=0,0.3", "method=fedavg,tomography"]
    result = qsd_flower.sweep(*SMALL, *words)
    rounds, shots, *_ = figures
    assert [axis.get_title() for axis in rounds.axes] == ["σ = 0", "σ = 2", "", ""]
    assert [text.get_text() for axis in rounds.axes for text in axis.texts] == ["p = 0", "p = 0.3"]
    assert [text.get_text() for text in rounds.legends[0].texts] == ["fedavg", "tomography"]
    assert {(axis.get_yscale(), axis.get_ylim()) for axis in rounds.axes} == {
        ("log", rounds.axes[0].get_ylim())
    }
    job = result.results.set_index(["sigma", "noise.p", "method"]).loc[2, 0, "tomography"]
    end = shots.axes[1].lines[1].get_xydata()[-1]
    assert end == pytest.approx([120, 2 / 3 - job.success_probability_mean], abs=1e-6)


def test_a_field_that_one_method_lacks_makes_no_panel():
    pairs = [("fedavg", 0.1), ("fedavg", 0.3), ("tomography", None)]
    layout = Layout([{"method": a, "method.lr": b} for a, b in pairs], ["method", "method.lr"])
    assert len(layout.panels(["method"]).cells) == 1
    assert layout.values("method")[1:] == ["fedavg, learning rate 0.3", "tomography"]


def test_tables_show_traffic_and_own_states(figures):
    words = ["clients=2", "noise.over_rotation=[0,1]", "method=tomography,personal"]
    result = qsd_flower.sweep(*SMALL, *words, out="s")
    assert [run.config["score_on"] for run in result.runs] == ["own", "own"]
    assert set(result.comparison.method) == {"personal"}
    summary, table = result.runs[1].summary, Path("s/results.tex").read_text()
    assert "On own states & Own optimum & On pooled states & Pooled optimum" in table
    assert f"{summary['pooled_optimum']:.4f} & 80 & {summary['messages']:,}" in table
    assert result.results.own_success_mean[1] == pytest.approx(summary["own_success"]["mean"])


def test_latex_escapes_text():
    table = [["σ", "b"], ["[a_1] & 5%", "\\input{x}\n$~"]]
    lines = write_latex(Path("t.tex"), {"A table.": table}).read_text().splitlines()
    assert r"{[}a\_1{]} \& 5\% & \textbackslash{}input\{x\} \$\textasciitilde{} \\" in lines


def test_results_show_a_figure_and_escape_text(figures, rng):
    states = dict(zip(["<b>", "c"], random_states(rng, 2, 2), strict=True))
    sweep = qsd_flower.sweep(*SMALL, "sigma=0,1", out="<b>")
    fit = qsd_flower.fit(sample_counts(states, 200, rng))
    before = sorted(Path().rglob("*"))
    for result in (sweep, sweep.runs[0], fit, qsd_flower.solve(states)):
        page = result._repr_html_()
        assert ("<img" in page, "<table" in page, "<b>" in page) == (True, True, False)
    assert "&lt;b&gt;" in sweep.runs[0]._repr_html_()
    assert sorted(Path().rglob("*")) == before
