import numpy as np
import pytest
from qiskit import qasm2, transpile
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, InstructionProperties
from qiskit_aer import AerSimulator
from support import random_states

from qsd_flower.devices.hardware.calibration import Calibration
from qsd_flower.devices.hardware.compiling import compile_for
from qsd_flower.devices.hardware.draft import Draft
from qsd_flower.devices.hardware.noisy import NoisyBatch
from qsd_flower.devices.hardware.placing import place
from qsd_flower.devices.hardware.transfer import coefficients
from qsd_flower.errors import InputError
from qsd_flower.quantum.optimum import optimal_povm, success_probability

BITS = np.array([np.diag([0.5, 0]), np.diag([0, 0.5])])


def line(qubits, gate="cx", *, readout=0.02, error=0.02, duration=3e-7):
    """Qubits in a row, each coupled to the next in one direction only."""
    coupling = CouplingMap.from_line(qubits, bidirectional=False)
    backend = GenericBackendV2(qubits, ["rz", "sx", "x", gate], coupling_map=coupling, seed=0)
    for qubit, flip in enumerate(np.broadcast_to(readout, qubits)):
        calibrate(backend, "measure", (qubit,), flip)
    for pair in coupling:
        calibrate(backend, gate, pair, error, duration)
    return backend


def calibrate(backend, name, qubits, error, duration=1e-7):
    properties = InstructionProperties(duration, error)
    backend.target.update_instruction_properties(name, qubits, properties)


def compiled(backend, weighted, **options):
    return compile_for(backend, weighted, optimal_povm(weighted), **options)


def best(candidates):
    return max(candidates, key=lambda candidate: candidate.backend_success)


def ensemble(rng, classes, dimension):
    states = np.array(random_states(rng, classes, dimension, 1))
    return rng.dirichlet([8] * classes)[:, None, None] * states


@pytest.mark.parametrize(("level", "tolerance"), [(None, 0.01), (1, 0.005)])
@pytest.mark.parametrize("gate", ["cx", "ecr", "cz"])
def test_aer_samples_what_is_predicted(rng, gate, level, tolerance):
    backend = line(3, gate, readout=[0.08, 0.02, 0.04], error=0.03, duration=3e-6)
    weighted = ensemble(rng, 4, 3)
    found = compiled(backend, weighted, max_cx=2)[-1]
    loaded = qasm2.loads(found.circuit.to_qasm(np.empty(0)), strict=True)
    native = transpile(loaded, backend, initial_layout=found.layout, optimization_level=level)
    assert native.count_ops()[gate] <= found.two_qubit_gates == 2

    simulator = AerSimulator.from_backend(backend, method="density_matrix", seed_simulator=0)
    if hasattr(backend, "properties"):  # a snapshot runs with asymmetric readout errors
        simulator.set_options(noise_model=backend._get_noise_model_from_backend_v2())
    shots, sampled = 50_000, 0
    for label, state in enumerate(weighted):
        prior, whole = np.trace(state).real, native.copy_empty_like()
        kets = np.linalg.eigh(np.pad(state, (0, 1)))[1]
        whole.unitary(kets[:, ::-1], found.layout[:2])
        counts = simulator.run(whole.compose(native), shots=shots).result().get_counts()
        right = [n for o, n in counts.int_outcomes().items() if found.circuit.answers[o] == label]
        sampled += prior * sum(right) / shots
    assert found.backend_success == pytest.approx(sampled, abs=tolerance)
    assert found.success > found.backend_success + 0.02


def test_without_noise_the_optimum_is_reached_and_the_search_ends(rng):
    backend, weighted = line(3, readout=0, error=0, duration=0), ensemble(rng, 4, 4)
    for qubit in range(3):
        calibrate(backend, "sx", (qubit,), 0, 0)
    calls = []
    found = compiled(backend, weighted, progress=lambda *call: calls.append(call))
    optimum = success_probability(optimal_povm(weighted), weighted)
    assert found[-1].success == pytest.approx(optimum, abs=1e-3)
    assert [one.two_qubit_gates for one in found] == list(range(len(found)))
    assert len(found) == calls[-1][0] == calls[-1][1] <= 4
    for one in found:
        assert one.backend_success == pytest.approx(one.success, abs=1e-9)


def test_the_gradient_is_the_slope(rng):
    drafts = [
        Draft(pairs, np.empty(0), np.ones(3), layout)
        for pairs, layout in [(((0, 1), (2, 1)), (0, 1, 2)), (((2, 0), (0, 1)), (1, 2, 0))]
    ]
    states = coefficients(ensemble(rng, 3, 4), 3)
    batch = NoisyBatch(Calibration(line(3, "ecr")), drafts, states, np.float64)
    points, step, both = rng.normal(size=(2, 28)), 1e-6 * rng.normal(size=(2, 28)), np.arange(2)
    change = (batch(points + step, both)[0] - batch(points - step, both)[0]) / 2
    assert np.vecdot(batch(points, both)[1], step) == pytest.approx(change, rel=1e-5)
    assert batch(points[1:], both[1:])[1][0] == pytest.approx(batch(points, both)[1][1])


def test_reversing_a_cnot_keeps_the_noisy_outcomes(rng):
    draft = Draft(((0, 1), (1, 2), (1, 0)), rng.normal(size=(9, 4)), np.ones(3), (0, 1, 2))
    drafts = [draft, *map(draft.with_cx_reversed, range(3))]
    states = coefficients(ensemble(rng, 3, 8), 3)
    batch = NoisyBatch(Calibration(line(3, duration=1e-5)), drafts, states, np.float64)
    joint = batch.joint(np.array([one.rotations.ravel() for one in drafts]))
    assert np.allclose(joint, joint[0])


def test_an_outcome_is_repeated_only_where_that_pays():
    repeated = best(compiled(line(3, readout=0.2, error=0.001), BITS))
    assert repeated.circuit.qubits == 3
    assert repeated.backend_success == pytest.approx(0.8**3 + 3 * 0.8**2 * 0.2, abs=0.005)
    plain = best(compiled(line(3, readout=[0.02, 0.02, 0.01], error=0.1), BITS))
    assert (plain.two_qubit_gates, plain.layout) == (0, (2,))


def test_the_qubit_that_holds_the_answer_gets_the_best_readout():
    weighted = np.array([np.kron(bit, np.eye(2) / 2) for bit in BITS])
    (found,) = compiled(line(2, readout=[0.01, 0.2]), weighted, max_cx=0)
    assert found.layout == (1, 0)


@pytest.mark.parametrize("error", [1.0, None])
def test_dead_qubits_and_gates_are_avoided(rng, error):
    backend = line(6, readout=[0, 0, 0, 0, 0.1, 0.1])
    calibrate(backend, "measure", (0,), error)
    calibrate(backend, "sx", (2,), error)
    calibrate(backend, "cx", (3, 4), error)
    found = compiled(backend, ensemble(rng, 4, 4), max_cx=1)
    assert set(found[0].layout) == {1, 3}
    assert set(found[1].layout) == {4, 5}


def test_a_large_device_gives_its_best_corner_and_no_triangle():
    calibration = Calibration(line(150, readout=np.linspace(0.3, 0.01, 150)))
    assert place(calibration, ((0, 2), (1, 2)), np.array([1, 2, 1])) == (147, 149, 148)
    assert place(calibration, ((0, 1), (1, 2), (0, 2)), np.ones(3)) == ()


def test_with_no_working_coupling_the_measurement_is_local(rng):
    found = compiled(line(2, error=1.0), ensemble(rng, 3, 4))
    assert [one.two_qubit_gates for one in found] == [0]


@pytest.mark.parametrize(
    ("backend", "dimension", "options", "message"),
    [
        (AerSimulator, 2, {}, "has no calibration"),
        (lambda: GenericBackendV2(2, noise_info=False), 2, {}, "has no calibration"),
        (lambda: line(2), 8, {}, "need 3 qubits, and .* has 2 working"),
        (lambda: line(7), 64, {}, "at most 5 qubits, got 6"),
        (lambda: line(2), 2, {"max_cx": -1}, "max_cx: expected 0 or more"),
    ],
)
def test_what_cannot_be_compiled_is_refused(rng, backend, dimension, options, message):
    with pytest.raises(InputError, match=message):
        compiled(backend(), ensemble(rng, 2, dimension), **options)
