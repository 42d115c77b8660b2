"""What the measured rows determine, and the best measurement within that."""

from collections.abc import Sequence

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.inference.frames import DENSE_DIMENSION, frame_map
from qsd_flower.quantum.designs import Design
from qsd_flower.quantum.hermitian import from_coordinates
from qsd_flower.quantum.optimum import made_positive, optimal_povm

ROUNDING = 1e-7
ADD_A_BASIS = "count every projector of one basis"
SOLVER_GAP, LARGE_SOLVER_GAP = 1e-8, 1e-5  # the second above `DENSE_DIMENSION`


class Frame:
    """What `counts` (labels, rows) determine: Tr(Aρ), for just the A in the range of `map`.

    Where settings of unknown brightness join others, each finds its own from its estimate of Tr ρ,
    which is Σ_r `gauge`_r n_r = 1 over its rows. One that cannot is `unused` (labels, settings).
    `noise` (labels, rows) is the variance that privacy added to a count in each fold.
    """

    def __init__(self, design: Design, counts: Array, noise: Array | None = None) -> None:
        self.design, self.trials, self.noise = design, design.trials(counts), noise
        self.gauge = np.zeros(counts.shape)
        self.unused = np.zeros((len(counts), len(design.starts)), bool)
        if len(design.starts) > 1:
            for setting in np.flatnonzero(design.timed & design.by_setting(counts).any(axis=0)):
                self._find_brightness(int(setting), counts)
        self.map = frame_map(design, self.trials)
        self.complete = self.map.ranks == design.dimension**2  # (labels,)

    def worth(self, operators: Array) -> Array:
        """What one count adds to the least-squares estimate of Tr(Aρ), which has no bias.

        That is Tr(E_r F⁻¹(A)), with each label's F: (labels or 1, n, d, d) → (labels, n, rows).
        """
        return self.design.probabilities(self.map.solve(operators)) * (self.trials > 0)[:, None]

    def known_part(self, operators: Array) -> Array:
        """The projection of each of (..., d, d) on what is determined for every label."""
        if self.complete.all():
            return operators
        flat = operators.reshape(-1, *operators.shape[-2:])
        return self.map.project_on_all(flat).reshape(operators.shape)

    def determines(self, operators: Array) -> bool:
        """Whether Tr(Aρ) is determined for every label, and each A in (..., d, d)."""
        return bool(np.abs(self.known_part(operators) - operators).max() < ROUNDING)

    @property
    def has_traces(self) -> Array:
        """Whether each label's Tr ρ, and so its brightness, is determined: (labels,)."""
        identity = np.eye(self.design.dimension)[None]
        return np.abs(self.map.project(identity) - identity).max(axis=(1, 2, 3)) < ROUNDING

    @property
    def is_informative(self) -> bool:
        """Whether the states' traces are determined, and something more."""
        size = self.design.dimension
        known = self.known_part(from_coordinates(np.random.default_rng(0).normal(size=size**2)))
        beyond_trace = known - np.trace(known) * np.eye(size) / size
        return bool(np.abs(beyond_trace).max() > ROUNDING and self.has_traces.all())

    def _find_brightness(self, setting: int, counts: Array) -> None:
        design, rows = self.design.part(np.arange(len(self.design.starts)) == setting)
        alone = Frame(design, own := counts[:, rows])
        usable = alone.has_traces
        unit = alone.worth(usable[:, None, None, None] * np.eye(design.dimension))[:, 0]
        scale = (unit * design.signal(own)).sum(axis=1, keepdims=True)
        usable &= scale[:, 0] > 1e-9
        self.trials[:, rows] *= scale * usable[:, None]
        self.gauge[:, rows] = unit * usable[:, None] / scale.clip(1e-9)
        self.unused[:, setting] = ~usable & own.any(axis=1)


def best_supported_povm(weighted: Array, frame: Frame) -> Array | None:
    """The best POVM whose success `frame` determines, for each of (n, classes, d, d).

    No such POVM beats the optimum for the states' known parts, so where the known part of that
    optimum is itself a POVM, it is the best. Where it is not, the result is None.
    """
    visible = made_positive(frame.known_part(weighted))[0]
    return supported(optimal_povm(visible, gap=solver_gap(weighted)), frame)


def solver_gap(states: Array) -> float:
    return SOLVER_GAP if states.shape[-1] <= DENSE_DIMENSION else LARGE_SOLVER_GAP


def supported(effects: Array, frame: Frame) -> Array | None:
    """The known part of `effects`, if that is a measurement too."""
    known = frame.known_part(effects)
    return known if np.linalg.eigvalsh(known).min() > -1e-6 else None


def describe_missing(frame: Frame, labels: Sequence[str]) -> str:
    """What each label lacks; empty if the counts determine every state."""
    design, full = frame.design, frame.design.dimension**2
    if frame.complete.all():
        return ""
    if design.names is not None and design.exposure is not None:
        names, measured = np.array(design.names), frame.trials > 0
    else:
        names, measured = np.array(design.settings), design.by_setting(frame.trials) > 0
    has_traces, lacking = frame.has_traces, dict[str, list[str]]()
    for k in np.flatnonzero(~frame.complete).tolist():
        gaps = []
        if frame.unused[k].any():
            unused = _some(np.array(design.settings)[frame.unused[k]].tolist())
            gaps.append(f"in {unused}, the brightness of \0 is unknown: {ADD_A_BASIS}")
        elif not frame.trials[k].any():
            gaps.append(f"no shots of \0 in {_some(names.tolist())}")
        else:
            if not measured[k].all():
                gaps.append(f"no shots of \0 in {_some(names[~measured[k]].tolist())}")
            elif has_traces[k]:
                rank = f"{'' if frame.map.is_exact else 'at most '}{frame.map.ranks[k] - 1:.0f}"
                gaps.append(f"the effects determine {rank} of the {full - 1} parameters of \0")
            if not has_traces[k]:
                gaps.append(f"the brightness of \0 is unknown: {ADD_A_BASIS}")
        for gap in gaps:
            lacking.setdefault(gap, []).append(repr(labels[k]))
    return "; ".join(gap.replace("\0", _some(owners)) for gap, owners in lacking.items())


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:12]) + (f" and {len(items) - 12} more" if len(items) > 12 else "")
