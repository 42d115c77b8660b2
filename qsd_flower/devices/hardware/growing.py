"""A beam search that adds one CNOT at a time, and judges every circuit under the noise."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np

from qsd_flower.arrays import Array, chunks, keyed_rng
from qsd_flower.devices.hardware import transfer
from qsd_flower.devices.hardware.calibration import Calibration
from qsd_flower.devices.hardware.draft import Draft
from qsd_flower.devices.hardware.noisy import NoisyBatch
from qsd_flower.devices.hardware.placing import place
from qsd_flower.quantum.ascent import ascend
from qsd_flower.quantum.embedding import qubits_for

MAX_QUBITS = 5  # with the ancillas; a state has 4^qubits numbers
HEATS = ((64, 20), (20, 40), (8, 80))  # how many drafts go on, and for how many steps
LAYOUTS_TRIED = 6
TOLERANCE = 2e-4
ENTRIES_AT_ONCE = 1 << 20


class Grower:
    def __init__(self, calibration: Calibration, weighted: Array) -> None:
        self.calibration = calibration
        self.data_qubits = qubits_for(weighted.shape[-1])
        self.most_qubits = min(MAX_QUBITS, calibration.working)
        sizes = range(self.data_qubits, self.most_qubits + 1)
        self.states = {qubits: transfer.coefficients(weighted, qubits) for qubits in sizes}
        self.rng = keyed_rng(0, "hardware")

    def best_drafts(self) -> Iterator[Draft]:
        """The best found with 0, 1, 2, … CNOTs, for as long as one more can be placed."""
        stakes = np.ones(self.data_qubits)
        layout = place(self.calibration, (), stakes)
        starts = self.rng.normal(size=(HEATS[0][0], self.data_qubits, 4))
        drafts = [Draft((), rotations, stakes, layout) for rotations in starts]
        while drafts:
            for count, steps in HEATS[:-1]:
                drafts = self._train(_varied(drafts, count), steps)
            count, steps = HEATS[-1]
            beam = self._train([self._moved(draft) for draft in _varied(drafts, count)], steps)
            yield beam[0]
            drafts = self._children(beam)

    def joint(self, drafts: list[Draft]) -> Array:
        """P(outcome, class) (m, 2^qubits, classes) of drafts of one size."""
        batch = NoisyBatch(self.calibration, drafts, self.states[drafts[0].qubits], np.float64)
        return batch.joint(_points(drafts))

    def _train(self, drafts: list[Draft], steps: int) -> list[Draft]:
        """The drafts after an ascent, best first."""
        trained = []
        for qubits, states in self.states.items():
            group = [draft for draft in drafts if draft.qubits == qubits]
            for part in chunks(len(group), states.size * len(drafts[0].turned), ENTRIES_AT_ONCE):
                batch = NoisyBatch(self.calibration, group[part], states, np.float32)
                found = ascend(batch, _points(group[part]), tolerance=TOLERANCE, max_steps=steps)
                trained += [
                    replace(draft, rotations=point.reshape(-1, 4), success=float(success))
                    for draft, point, success in zip(group[part], *found, strict=True)
                ]
        return sorted(trained, key=lambda draft: -draft.success)

    def _moved(self, draft: Draft) -> Draft:
        """The draft on the best of a few layouts, which differ in the readouts that they favour."""
        options = {draft.layout: draft}
        for stakes in self.rng.uniform(0.1, 1.3, (LAYOUTS_TRIED, draft.qubits)) ** 2:
            if layout := place(self.calibration, draft.pairs, stakes):
                options.setdefault(layout, replace(draft, layout=layout, stakes=stakes))
        draft = self._best(list(options.values()))
        drafts = [draft]
        for qubit in range(draft.qubits):  # a 1 is misread more often than a 0
            drafts += [own.with_reading_flipped(qubit) for own in drafts]
        return self._best(drafts)

    def _best(self, drafts: list[Draft]) -> Draft:
        return drafts[self.joint(drafts).max(axis=-1).sum(axis=-1).argmax()]

    def _children(self, beam: list[Draft]) -> list[Draft]:
        """Drafts with one more CNOT, placed at random: last, or anywhere before."""
        children: list[Draft] = []
        for attempt in range(8 * HEATS[0][0]):
            parent = beam[attempt % len(beam)]
            pairs = list(permutations(range(parent.qubits), 2))
            if parent.qubits < self.most_qubits and (not pairs or self.rng.random() < 0.2):
                pairs = [(qubit, parent.qubits) for qubit in range(parent.qubits)]
                parent = parent.with_ancilla()
            if not pairs:
                break
            position, spread = len(parent.pairs), 0.15
            if self.rng.random() < 0.7:
                position, spread = int(self.rng.integers(position + 1)), 2.0
            pair = pairs[self.rng.integers(len(pairs))]
            child = parent.with_cx(pair, position, self.rng.normal(0, spread, (2, 4)))
            if layout := place(self.calibration, child.pairs, child.stakes):
                children.append(replace(child, layout=layout))
            if len(children) == HEATS[0][0]:
                break
        return children


def _varied(drafts: list[Draft], count: int) -> list[Draft]:
    """The first `count` drafts, but with the best of each width first and repeats last.

    An ancilla often pays only some CNOTs after it joins.
    """
    leaders = {draft.qubits: draft for draft in reversed(drafts)}.values()
    new = set({(round(d.success, 4), d.qubits): d for d in reversed(drafts)}.values())
    return sorted(drafts, key=lambda draft: (draft not in leaders, draft not in new))[:count]


def _points(drafts: list[Draft]) -> Array:
    rotations = np.array([draft.rotations for draft in drafts])
    return (rotations / np.linalg.norm(rotations, axis=-1, keepdims=True)).reshape(len(drafts), -1)
