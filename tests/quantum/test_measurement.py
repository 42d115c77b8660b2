import json
from pathlib import Path

import numpy as np
import pytest
from support import CHECKOUT

from qsd_flower import InputError
from qsd_flower.quantum.measurement import read_measurement

POVM = json.dumps([[[0.5, "-0.5j"], ["0.5j", 0.5]], [[0.5, "0.5j"], ["-0.5j", 0.5]]])


def read(text, name="measurement.yaml"):
    Path(name).write_text(text)
    return read_measurement(Path(name))


def test_labels_stay_as_typed():
    measurement = read(f"Labels: [010, no]\nPOVM: {POVM}")
    assert measurement.labels == ("010", "no")
    np.testing.assert_array_equal(measurement.povm[0], [[0.5, -0.5j], [0.5j, 0.5]])
    assert read(f'{{"labels": [1.10, 2], "povm": {POVM}}}', "m.json").labels == ("1.10", "2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"labels: AB\npovm: {POVM}", "the lists `labels` and `povm`"),
        (f"labels: [[A], B]\npovm: {POVM}", "must be text"),
        (f"labels: [A, A]\npovm: {POVM}", "per distinct label"),
        (f"labels: [A, B]\nLabels: [B, A]\npovm: {POVM}", "'labels' is repeated"),
        (f"labels: [A, B]\npovm: {[[[1, 0], [0, 1]]] * 2}", "sum to the identity"),
        (f"labels: [A, B]\npovm: {[0] * 129}", "at most 128 matrices, got 129"),
    ],
)
def test_a_bad_measurement_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_stored_measurements_load():
    paths = list(CHECKOUT.glob("tests/fixtures/**/measurement.json"))
    assert paths
    for path in paths:
        assert list(read_measurement(path).labels) == json.loads(path.read_text())["labels"]
