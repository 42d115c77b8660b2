import json

import numpy as np
import pytest
from support import CHECKOUT

import qsd_flower


def stored(folder):
    assert (folder / "tradeoff.png").stat().st_size
    return json.loads((folder / "measurement.json").read_text())["tradeoff"]


def test_the_roc_curve_of_pure_states_is_the_closed_form(tmp_path):
    qsd_flower.solve("zero_plus", objective="neyman_pearson", out=tmp_path / "roc")
    drawn = stored(tmp_path / "roc")
    alarms = np.array([*drawn["curve"]["x"], drawn["point"]["x"]])
    exact = np.where(alarms < 0.5, (np.sqrt(alarms) + np.sqrt(1 - alarms)) ** 2 / 2, 1)
    np.testing.assert_allclose([*drawn["curve"]["y"], drawn["point"]["y"]], exact, atol=1e-4)


def test_a_runs_curve_goes_from_no_error_to_the_least(run):
    result = run("objective=error_limit", "objective.limit=0.05", repeats=4, sync_every=50)
    curve = stored(result.out)["curve"]
    assert [curve["y"][0], curve["y"][-1]] == pytest.approx([1 - 0.5**0.5, 0.853553], abs=1e-4)
    assert "Trade-off" in qsd_flower.report(result).read_text()


def test_a_fits_report_shows_its_held_out_point():
    result = qsd_flower.fit(*CHECKOUT.glob("examples/*.csv"), objective="max_confidence")
    assert stored(result.out)["point"]["y"] == result.success_probability
    assert "Trade-off" in (result.out / "report.html").read_text()
