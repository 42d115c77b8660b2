"""The test of the returned circuits on fresh shots: what a lab is asked, and what it does."""

from collections import defaultdict
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.components import Settings
from qsd_flower.devices.meter import Meter
from qsd_flower.errors import Refusal
from qsd_flower.learning.margin import learned_circuit
from qsd_flower.learning.methods.method import Arrays, Format, Learned
from qsd_flower.learning.methods.pauli_tomography import basis_change
from qsd_flower.learning.protocol import Protocol
from qsd_flower.privacy.noise import Noise, calibrate, tally_sensitivity
from qsd_flower.quantum.ansatz import check_circuit
from qsd_flower.quantum.bloch import bloch_vector
from qsd_flower.quantum.circuit import Circuit, Gate
from qsd_flower.simulation.readout import circuit_for

TEST = "test"  # the action of its messages
FINE = 1024.0  # a scale at which fixed point rounds away nothing that matters
MAX_TEST_SHOTS = 10**7
TestShots = Annotated[int, Meta(ge=1, le=MAX_TEST_SHOTS)]


class Run(Settings):
    """The `repeats` that returned this circuit, and their `angles` (repeats, parameters)."""

    circuit: Circuit
    repeats: list[int]
    angles: np.ndarray


class Trial(Settings):
    """In each repeat, `shots[k]` copies of class k, which the labs share by their samples.

    With no `runs`, each lab tests its personal measurement, and counts answers and not outcomes.
    """

    runs: list[Run]
    shots: list[Annotated[int, Meta(ge=0, le=MAX_TEST_SHOTS)]]

    @property
    def outcomes(self) -> int:
        return max(len(run.circuit.answers) for run in self.runs)

    def check(self, protocol: Protocol) -> None:
        repeats = sorted(repeat for run in self.runs for repeat in run.repeats)
        expected = [] if protocol.learner.is_personal else list(range(protocol.repeats))
        fits = repeats == expected and len(self.shots) == protocol.classes
        for run in self.runs:
            circuit = run.circuit
            check_circuit(msgspec.structs.replace(circuit, answers=(0,) * len(circuit.answers)), 1)
            fits &= circuit.data_qubits == protocol.circuit.data_qubits
            fits &= run.angles.shape == (len(run.repeats), circuit.parameters)
        if not fits:
            raise Refusal("the test does not fit the run's labels, repeats and dimension")

    def by_lab(self, protocol: Protocol) -> Array:
        """Shape (clients, classes)."""
        return np.array([apportion(shots, protocol.samples_of_labs) for shots in self.shots]).T

    def tally(self, counts: Array, protocol: Protocol, lab: int) -> Arrays:
        """What adds up to the labs' frequencies, weighted by samples, and to their variance."""
        shots, samples = counts[0].sum(axis=1), protocol.samples_of_labs
        weight = samples[lab] / samples.mean() * (shots > 0)
        per_shot = FINE * weight / shots.clip(1)
        return {
            "counts": counts * per_shot[:, None],
            "variance": FINE * weight * per_shot,
            "shots": shots.astype(np.int64),
            "short": np.array([shots.sum() < self.by_lab(protocol)[lab].sum()], np.int64),
        }

    def tally_format(self, protocol: Protocol) -> Format:
        """A private tally is only noisy counts."""
        columns = self.outcomes if self.runs else protocol.task.answers
        shape, classes = (protocol.repeats, protocol.classes, columns), (protocol.classes,)
        if protocol.task.is_private:
            return {"counts": (shape, np.int64)}
        sizes: Format = {"shots": (classes, np.int64), "short": ((1,), np.int64)}
        return {"counts": (shape, np.float64), "variance": (classes, np.float64), **sizes}

    def take(self, meter: Meter, shots: Array) -> Array:
        """Counts (repeats, classes, outcomes), of as many shots as the meter allows."""
        repeats = len(meter.shots)
        if shots.sum() * repeats > meter.allowance:
            shots = apportion(int(max(meter.allowance, 0) // repeats), shots)
        labels = np.arange(len(shots), dtype=np.uint8).repeat(shots)[:, None]
        counts = np.zeros((repeats, len(shots), self.outcomes), np.uint32)
        for run in self.runs if len(labels) else ():
            among = np.array(run.repeats)
            angles = np.broadcast_to(run.angles, (len(labels), *run.angles.shape)).copy()
            np.add.at(counts, (among, labels, meter.measure(run.circuit, labels, angles, among)), 1)
        return counts


def runs_for(learned: Learned, protocol: Protocol) -> tuple[list[Run], bool]:
    """One learner's circuits, grouped by form; and whether a search found the first."""
    if learned.angles is not None:
        return [Run(protocol.circuit, list(range(protocol.repeats)), learned.angles[0])], False
    assert learned.povm is not None
    objective = protocol.task.objective
    forms: dict[Circuit, dict[int, Array]] = defaultdict(dict)
    searched = False
    for repeat, povm in enumerate(learned.povm):
        if learned.states is None or learned.priors is None:
            circuit = circuit_for(povm)
        else:
            found = learned_circuit(objective, learned.states[repeat], learned.priors[repeat], povm)
            circuit, searched = found.circuit, searched if repeat else found.searched
        form, angles = with_parameters(circuit)
        forms[form][repeat] = angles
    return [Run(form, [*own], np.array([*own.values()])) for form, own in forms.items()], searched


def meanings_of(trial: Trial, protocol: Protocol) -> Array:
    """1 at the answer that each outcome stands for: (repeats, outcomes, answers)."""
    each = np.eye(protocol.task.answers)
    if not trial.runs:
        return np.tile(each, (protocol.repeats, 1, 1))
    meanings = np.zeros((protocol.repeats, trial.outcomes, len(each)))
    for run in trial.runs:
        meanings[run.repeats, : len(run.circuit.answers)] = each[list(run.circuit.answers)]
    return meanings


def trial_noise(protocol: Protocol, shares: int) -> Noise | None:
    """Each shot of the test is a sample of its own, so the test costs no further privacy."""
    if not protocol.task.is_private:
        return None
    pure = msgspec.structs.replace(protocol.privacy, delta=0.0)
    return calibrate(pure, tally_sensitivity(shots=1, settings=1), shares)


def apportion(total: int, weights: Array) -> Array:
    """Whole shares in proportion to `weights`; one at least for each that has any, if possible."""
    least = (weights > 0) * int(total >= np.count_nonzero(weights))
    ends = np.round(weights.cumsum() / weights.sum() * (total - least.sum())).astype(int)
    return least + np.diff(ends, prepend=0)


def with_parameters(circuit: Circuit) -> tuple[Circuit, Array]:
    """A circuit of fixed angles as one of parameters, and their values.

    One qubit gets the RZ and RY of tomography, which its device knows already.
    """
    if circuit.qubits == 1:
        x, y, z = bloch_vector(circuit.outcome_effects(2)[:1])[0]
        form = msgspec.structs.replace(basis_change(1), answers=circuit.answers)
        return form, -np.array([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)])
    gates, angles = list(circuit.gates), list[float]()
    if all(gate.name == "cx" for gate in gates):
        gates.append(Gate("ry", (0,)))
    for place, gate in enumerate(gates):
        if gate.name != "cx":
            gates[place] = Gate(gate.name, gate.qubits, parameter=len(angles))
            angles.append(gate.angle)
    return msgspec.structs.replace(circuit, gates=tuple(gates)), np.array(angles)
