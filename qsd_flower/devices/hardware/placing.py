"""The physical qubits on which a circuit meets the least error."""

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.hardware.calibration import Calibration
from qsd_flower.devices.hardware.draft import Pair

PARTIAL_LAYOUTS = 160


def place(calibration: Calibration, pairs: tuple[Pair, ...], stakes: Array) -> tuple[int, ...]:
    """A layout with all `pairs` coupled, or () if none is found.

    It has a low sum of the CNOTs' errors and of the readout errors times `stakes` (qubits,).
    Qubits are placed one by one, the most tied first, and the cheapest partial layouts are kept.
    """
    uses = np.zeros((len(stakes), len(stakes)))
    for pair in pairs:
        uses[pair] += 1
    ties = uses + uses.T
    order: list[int] = []
    layouts, costs = np.empty((1, 0), int), np.zeros(1)
    while left := [qubit for qubit in range(len(stakes)) if qubit not in order]:
        qubit = max(left, key=lambda q: (ties[q, order].sum(), ties[q].sum(), stakes[q]))
        total = costs[:, None] + stakes[qubit] * (calibration.readout + 1 - calibration.shrink)
        for other, physical in zip(order, layouts.T, strict=True):
            total[np.arange(len(total)), physical] = np.inf
            if uses[other, qubit]:
                total += uses[other, qubit] * calibration.cx_error[physical]
            if uses[qubit, other]:
                total += uses[qubit, other] * calibration.cx_error.T[physical]
        kept = np.flatnonzero(np.isfinite(total))
        if len(kept) > PARTIAL_LAYOUTS:
            kept = kept[np.argpartition(total.flat[kept], PARTIAL_LAYOUTS)[:PARTIAL_LAYOUTS]]
        if not len(kept):
            return ()
        rows, columns = np.divmod(kept, total.shape[1])
        layouts, costs = np.column_stack([layouts[rows], columns]), total.flat[kept]
        order.append(qubit)
    return tuple(layouts[costs.argmin(), np.argsort(order)].tolist())
