"""The success of circuits under a calibration, and its gradient."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.hardware import transfer
from qsd_flower.devices.hardware.calibration import Calibration
from qsd_flower.devices.hardware.draft import Draft, Pair


class NoisyBatch:
    """m drafts with equal numbers of qubits and of CNOTs, on `states` (4^qubits, classes).

    Before each CNOT the Pauli strings are reordered so that its qubits are the highest digits.
    It is then one product with a 16 × 16 matrix, whichever pair each draft has there.
    """

    def __init__(
        self, calibration: Calibration, drafts: Sequence[Draft], states: Array, dtype: type
    ) -> None:
        self.qubits, self.depth = drafts[0].qubits, len(drafts[0].pairs)
        self.states: Array = states.astype(dtype)
        # A transpiler may rewrite a run of CNOTs in other bases, so no bias in its noise is safe.
        gates = [
            calibration.cx(draft.layout[control], draft.layout[target], twirled=in_run)
            for draft in drafts
            for (control, target), in_run in zip(draft.pairs, draft.in_runs, strict=True)
        ]
        self.gates: Array = np.array(gates, dtype).reshape(len(drafts), self.depth, 16, 16)
        self.effects = calibration.effects(np.array([draft.layout for draft in drafts]))
        steps = [
            [
                _reordering(self.qubits, *step)
                for step in zip((None, *d.pairs), (*d.pairs, None), strict=True)
            ]
            for d in drafts
        ]
        self.orders: Array = np.array(steps).transpose(2, 1, 0, 3).copy()  # (2, depth + 1, m, 4^n)

    def joint(self, points: Array, which: Array | None = None) -> Array:
        """P(outcome, class): rotations (m, size) → (m, 2^qubits, classes), of `which` drafts."""
        return self._run(points, np.arange(len(points)) if which is None else which)[0]

    def __call__(self, points: Array, which: Array) -> tuple[Array, Array]:
        """The success with the best answers, and its gradient, as `ascend` takes them."""
        run = self._run(points, which)
        joint = run[0]
        best = np.eye(joint.shape[-1], dtype=self.states.dtype)[joint.argmax(axis=-1)]
        return joint.max(axis=-1).sum(axis=-1, dtype=float), self._back(
            best, points, which, *run[1:]
        )

    def gradients(self, weights: Array, points: Array, which: Array) -> Array:
        """Of Σ `weights` × `joint`, for each of the points: (m, size)."""
        return self._back(weights, points, which, *self._run(points, which)[1:])

    def _back(
        self,
        back: Array,
        points: Array,
        which: Array,
        turns: Array,
        matrices: list[Array],
        inputs: list[Array],
    ) -> Array:
        count, depth, dtype, classes = len(which), self.depth, self.states.dtype, back.shape[-1]
        slopes = np.empty(turns.shape, dtype)
        effects = self.effects[which]
        for qubit in range(self.qubits):
            state = inputs.pop()
            back = back.reshape(*state.shape[:2], 2, -1)
            slopes[:, 2 * depth + qubit] = effects[:, qubit].mT @ (back @ state.mT).sum(axis=1)
            back = matrices.pop().mT @ back
        orders = self._rows(1, which)
        outer = np.empty((count, depth, 16, 16), dtype)
        for layer in reversed(range(depth)):
            back = back.reshape(-1, classes).take(orders[layer + 1], axis=0)
            back = back.reshape(count, 16, -1)
            np.matmul(back, inputs.pop().mT, out=outer[:, layer])
            back = matrices.pop().mT @ back
        # From the slopes in a Kronecker product to those in its two factors.
        outer = _regroup(self.gates[which].mT @ outer)
        flat = turns[:, : 2 * depth].reshape(count, depth, 2, 16, 1)
        slopes[:, : 2 * depth : 2] = (outer @ flat[:, :, 1]).reshape(count, depth, 4, 4)
        slopes[:, 1 : 2 * depth : 2] = (outer.mT @ flat[:, :, 0]).reshape(count, depth, 4, 4)
        gradient = transfer.rotation_gradient(points.reshape(count, -1, 4), slopes)
        return gradient.reshape(count, -1)

    def _run(self, points: Array, which: Array) -> tuple[Array, Array, list[Array], list[Array]]:
        """P(outcome, class), the rotations' matrices, and each step's matrix and input."""
        count, depth, classes = len(which), self.depth, self.states.shape[1]
        turns = transfer.of_rotations(points.reshape(count, -1, 4)).astype(self.states.dtype)
        flat = turns[:, : 2 * depth].reshape(count, depth, 2, 16)
        layers = self.gates[which] @ _regroup(flat[:, :, 0, :, None] * flat[:, :, 1, None, :])
        reads = (self.effects[which] @ turns[:, 2 * depth :]).astype(turns.dtype)
        matrices, inputs = [], []
        orders = self._rows(0, which)
        state = self.states.take(self.orders[0, 0, which], axis=0)
        for layer in range(depth):
            matrices.append(layers[:, layer])
            inputs.append(state.reshape(count, 16, -1))
            state = (matrices[-1] @ inputs[-1]).reshape(-1, classes).take(orders[layer + 1], axis=0)
        for read in range(self.qubits):  # from the highest qubit down
            matrices.append(reads[:, None, -1 - read])
            inputs.append(state.reshape(count, 2**read, 4, -1))
            state = matrices[-1] @ inputs[-1]
        return state.reshape(count, -1, classes), turns, matrices, inputs

    def _rows(self, direction: int, which: Array) -> Array:
        """Each reordering (depth + 1, m, 4^qubits), as rows of all m states stacked."""
        rows: Array = self.orders[direction].take(which, axis=1)
        rows += 4**self.qubits * np.arange(len(which))[:, None]
        return rows


def _regroup(matrices: Array) -> Array:
    """Entry [(a, b), (c, d)] of each of (..., 16, 16) goes to [(a, c), (b, d)]."""
    order = np.arange(256).reshape(4, 4, 4, 4).swapaxes(1, 2).ravel()
    return matrices.reshape(-1, 256).take(order, axis=1).reshape(matrices.shape)


@cache
def _reordering(qubits: int, old: Pair | None, new: Pair | None) -> Array:
    """Indices (2, 4^qubits) from the order that has `old` highest to that for `new`, and back."""

    def strings(pair: Pair | None) -> Array:
        axes = [qubits - 1 - qubit for qubit in pair or ()]
        digits = np.arange(4**qubits).reshape((4,) * qubits)
        return np.moveaxis(digits, axes, range(len(axes))).ravel()

    forward = np.argsort(strings(old))[strings(new)]
    return np.array([forward, np.argsort(forward)])
