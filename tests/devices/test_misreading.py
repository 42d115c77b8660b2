import numpy as np
import pytest
from qiskit_aer.noise import ReadoutError

from qsd_flower.config.settings import resolve
from qsd_flower.devices.aer import AerDevice
from qsd_flower.devices.born import NumpyDevice
from qsd_flower.quantum.objectives.objective import confusion_of
from qsd_flower.simulation.readout import by_outcome


@pytest.mark.parametrize("device", [NumpyDevice, AerDevice])
def test_unequal_misreading_is_qiskits_readout_error(device, rng):
    noise = {"noise.readout_0": 0.1, "noise.readout_1": 0.35}
    job = resolve({"problem": "bell", "clients": 1, **noise}).job
    circuit, (source,), shots = job.task.circuit, job.world.preparation.sources, 4000
    angles = rng.uniform(0, 6, (1, circuit.parameters))
    one = ReadoutError([[0.9, 0.1], [0.35, 0.65]])
    ideal = confusion_of(by_outcome(circuit).povm(angles, 4, 4), source.states)[0]
    expected = ideal @ one.tensor(one).probabilities
    scored = job.world.readout(4, np.ones(1)).chances(circuit.at(angles[0]))
    np.testing.assert_allclose(scored, expected, atol=1e-6)
    seen = (
        device()
        .with_source(source)
        .measure(circuit, np.ones(shots, np.uint8), angles.repeat(shots, 0), rng)
    )
    np.testing.assert_allclose(np.bincount(seen) / shots, expected[1], atol=0.025)
