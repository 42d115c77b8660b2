"""The certified optimum of an ensemble."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qsd_flower.arrays import Array
from qsd_flower.quantum import optimum
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.quantum.problems import load_problem
from qsd_flower.quantum.synthesis.candidate import Progress

if TYPE_CHECKING:
    import pandas as pd

Priors = Sequence[float] | Mapping[str, float] | None


@dataclass(frozen=True, eq=False)
class Solution:
    """`measurement` scores `success_probability`, and none scores above `upper_bound`."""

    ensemble: Ensemble
    measurement: Measurement
    success_probability: float
    upper_bound: float
    pretty_good_success: float

    @property
    def labels(self) -> tuple[str, ...]:
        return self.measurement.labels

    @property
    def povm(self) -> Array:
        return self.measurement.povm

    @property
    def confusion(self) -> "pd.DataFrame":
        """The chance of each answer (column) for each state (row)."""
        import pandas as pd

        chances = optimum.success_probability(
            self.povm[None, :, None], self.ensemble.states[:, None, None]
        )
        return pd.DataFrame(chances, index=list(self.labels), columns=list(self.labels))

    def figures(self) -> dict[str, float]:
        names = ("success_probability", "upper_bound", "pretty_good_success")
        return {name: getattr(self, name) for name in names}


def solve(
    ensemble: Any,
    priors: Priors = None,
    *,
    out: str | Path | None = None,
    progress: Progress | None = None,
) -> Solution:
    """The minimum-error measurement of a file, a built-in problem's name, or a list of states.

    With `out`, `measurement.json` and `measurement.qasm` are written to that folder.
    """
    states = load_problem(ensemble, {}, priors).ensemble()
    weighted = states.weighted
    povm = optimum.optimal_povm(weighted)
    solution = Solution(
        states,
        Measurement(states.labels, povm, states.priors, states.states),
        float(optimum.success_probability(povm, weighted)),
        float(optimum.upper_bound(povm, weighted)),
        float(optimum.success_probability(optimum.pretty_good_povm(weighted), weighted)),
    )
    if out is not None:
        from qsd_flower.store.drafts import drafting
        from qsd_flower.store.folders import MEASUREMENT_FILES, make_folder

        with drafting(make_folder(out), "solve", MEASUREMENT_FILES) as draft:
            solution = replace(solution, measurement=solution.measurement.with_circuit(progress))
            solution.measurement.save(draft.folder, **solution.figures())
            draft.deliver()
    return solution
