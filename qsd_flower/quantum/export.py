"""A measurement's circuit as it is handed over: its OpenQASM, its answers and its figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.quantum.circuit import Circuit
from qsd_flower.quantum.plates import Plates
from qsd_flower.quantum.synthesis.candidate import Candidate
from qsd_flower.quantum.synthesis.merit import LimitFigure

Origin = Literal["search", "exact synthesis", "training"]
DEFAULT_PLATES = Plates()


class WavePlates(msgspec.Struct):
    """In degrees. A photon that passes the polariser means `passed`, and any other `blocked`."""

    qwp: float
    hwp: float
    passed: str | None
    blocked: str | None
    convention: str


class CircuitFigures(msgspec.Struct, kw_only=True, omit_defaults=True):
    """`circuit` in `measurement.json`. `likelihoods` has each outcome's chance for each label.

    `success_probability` is exact on the states that are known, or estimated. A fit also has it
    `held_out`, and a backend as predicted from its calibration. An objective other than minimum
    error adds its `value`, called `title`. On a backend, the `limit` and the
    `inconclusive_probability` are predicted, as `backend_value` is.
    """

    two_qubit_gates: int
    success_probability: float
    origin: Origin
    title: str | None = None
    value: float | None = None
    inconclusive_probability: float | None = None
    limit: LimitFigure | None = None
    held_out: float | None = None
    ci95: tuple[float, float] | None = None
    backend: str | None = None
    layout: tuple[int, ...] | None = None
    backend_success: float | None = None
    backend_value: float | None = None
    wave_plates: WavePlates | None = None
    likelihoods: dict[str, list[float]]

    def headline(self) -> dict[str, Any]:
        """Without the likelihoods."""
        return {
            key: value for key, value in msgspec.to_builtins(self).items() if key != "likelihoods"
        }

    @property
    def promise(self) -> float:
        """What running the circuit should achieve."""
        figures = (self.backend_success, self.held_out, self.success_probability)
        return next(figure for figure in figures if figure is not None)


@dataclass(frozen=True, eq=False)
class Export:
    """`outcomes` has the label for each bit string, in Qiskit's order; None is inconclusive."""

    qasm: str
    outcomes: dict[str, str | None]
    figures: CircuitFigures | None = None


def bare_export(circuit: Circuit, labels: Sequence[str]) -> Export:
    bits = len(circuit.measured)
    outcomes = {f"{index:0{bits}b}": (*labels, None)[k] for index, k in enumerate(circuit.answers)}
    return Export(circuit.to_qasm(np.empty(0)), outcomes)


def make_export(
    candidate: Candidate,
    labels: Sequence[str],
    states: Array,
    *,
    origin: Origin | None = None,
    confusion: Array | None = None,
    plates: Plates = DEFAULT_PLATES,
) -> Export:
    """For `states` (classes, d, d), read by a detector with this `confusion` (d, d)."""
    circuit, bare = candidate.circuit, bare_export(candidate.circuit, labels)
    chances = candidate.chances
    if chances is None:
        effects = circuit.outcome_effects(states.shape[-1], confusion)
        chances = np.einsum("oij,kji->ko", effects, states).real
    figures = CircuitFigures(
        two_qubit_gates=candidate.two_qubit_gates,
        success_probability=candidate.success,
        origin=origin or ("search" if candidate.searched else "exact synthesis"),
        layout=candidate.layout,
        backend_success=candidate.backend_success,
        wave_plates=_wave_plates(circuit, labels, plates),
        likelihoods=dict(zip(bare.outcomes, chances.clip(0).round(12).T.tolist(), strict=True)),
    )
    if merit := candidate.merit:
        expected = candidate.backend_merit or merit
        figures.title, figures.value = merit.title, merit.value
        figures.inconclusive_probability, figures.limit = expected.inconclusive, expected.limit
        figures.backend_value = expected.value if candidate.backend_merit else None
    return Export(bare.qasm, bare.outcomes, figures)


def _wave_plates(circuit: Circuit, labels: Sequence[str], plates: Plates) -> WavePlates | None:
    """For a circuit of one qubit. The port that passes stands for the outcome of its letter."""
    if circuit.qubits > 1:
        return None
    port = "HV".index(plates.port)
    ket = np.linalg.eigh(circuit.outcome_effects(2)[port])[1][:, -1]
    qwp, hwp = np.degrees(plates.angles_for(ket)).tolist()
    passed, blocked = ((*labels, None)[circuit.answers[outcome]] for outcome in (port, 1 - port))
    return WavePlates(qwp, hwp, passed, blocked, plates.describe("degrees"))
