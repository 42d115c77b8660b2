"""The certified optimum of an ensemble."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from qsd_flower.api.objective_words import read_words
from qsd_flower.api.tradeoff import tradeoff_note
from qsd_flower.arrays import Array
from qsd_flower.quantum import optimum
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.measurement import Measurement, read_measurement
from qsd_flower.quantum.objectives.linear import MIN_ERROR, is_min_error
from qsd_flower.quantum.objectives.objective import Objective, confusion_of, success_of
from qsd_flower.quantum.problems import Problem, Receiver, load_problem
from qsd_flower.quantum.synthesis.candidate import Progress
from qsd_flower.quantum.synthesis.merit import Judge, Merit

if TYPE_CHECKING:
    import pandas as pd

Priors = Sequence[float] | Mapping[str, float] | None


@dataclass(frozen=True, eq=False)
class Solution:
    """`measurement` reaches `value` within its objective's limit, and none is better than `bound`.

    `success_probability` is its chance of naming the true label. For minimum error, that is the
    value, `upper_bound` is the bound, and `receiver` is the problem's usual one, if it has any.
    """

    ensemble: Ensemble
    measurement: Measurement
    success_probability: float
    upper_bound: float | None
    pretty_good_success: float | None
    value: float
    bound: float
    receiver: Receiver | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return self.measurement.labels

    @property
    def povm(self) -> Array:
        return self.measurement.povm

    @property
    def inconclusive(self) -> Array | None:
        return self.measurement.inconclusive

    @property
    def objective(self) -> Objective:
        return self.measurement.objective

    @property
    def merit(self) -> Merit:
        return Judge(self.objective, self.ensemble.priors).merit(self._chances)

    @property
    def note(self) -> str | None:
        """Why a measurement that may never be wrong never answers."""
        merit = self.merit
        if not merit.limit or merit.limit.most or merit.inconclusive is None or self.bound > 1e-6:
            return None
        return (
            "No answer can be certain: each state lies within the span of the others, as noisy or\n"
            "linearly dependent states do. Allow some errors: objective=error_limit "
            "objective.limit=0.01."
        )

    @property
    def confusion(self) -> "pd.DataFrame":
        """The chance of each answer (column) for each state (row)."""
        import pandas as pd

        answers = [*self.labels, "inconclusive"][: len(self.measurement.effects)]
        return pd.DataFrame(self._chances, index=list(self.labels), columns=answers)

    @property
    def _chances(self) -> Array:
        return confusion_of(self.measurement.effects, self.ensemble.states)

    def _repr_html_(self) -> str:
        from qsd_flower.reporting.notebook import solution_html

        return solution_html(self)

    def figures(self) -> dict[str, Any]:
        names = ("success_probability", "upper_bound", "pretty_good_success", "value", "bound")
        merit = self.merit
        figures = {name: getattr(self, name) for name in names} | {
            "inconclusive_probability": merit.inconclusive,
            "limit": msgspec.to_builtins(merit.limit),
            "note": self.note,
            "receiver": self.receiver._asdict() if self.receiver else None,
        }
        return {name: figure for name, figure in figures.items() if figure is not None}


def solve(
    ensemble: Any,
    priors: Priors | str = None,
    *words: str,
    objective: str | Mapping[str, Any] | Objective | None = None,
    config_dir: str | Path | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
) -> Solution:
    """The best measurement of a file, a built-in problem's name, or a list of states.

    `objective` is minimum error by default. `words`, which may also stand in place of `priors`,
    are settings such as "objective.limit=0.05" and "problem.copies=2".
    With `out`, `measurement.json` and `measurement.qasm` are written to that folder.
    """
    if isinstance(priors, str) and "=" in priors:
        words = (priors, *words)
        priors = None
    goal, settings = read_words(words, objective, config_dir, MIN_ERROR, ["problem"])
    solution = _solution(load_problem(ensemble, settings, priors), goal)
    if out is not None:
        from qsd_flower.config.user_code import fingerprint
        from qsd_flower.store.drafts import drafting
        from qsd_flower.store.folders import MEASUREMENT_FILES, make_folder
        from qsd_flower.store.receipts import inputs_digest, is_stored, write_receipt

        inputs = inputs_digest(solution.ensemble, goal, fingerprint(type(goal)))
        if is_stored(folder := make_folder(out), inputs):
            built = read_measurement(folder / "measurement.json").built
            return replace(solution, measurement=replace(solution.measurement, built=built))
        with drafting(folder, "solve", MEASUREMENT_FILES) as draft:
            solution = replace(solution, measurement=solution.measurement.with_circuit(progress))
            known, figures = solution.ensemble, solution.figures()
            tradeoff = tradeoff_note(
                goal, known.states, known.priors, figures, line="Optimum", dot="This measurement"
            )
            solution.measurement.save(draft.folder, **figures, **tradeoff)
            draft.deliver()
            if tradeoff:
                from qsd_flower.reporting.plots.tradeoff import draw_tradeoff

                draw_tradeoff(folder)
            write_receipt(folder, inputs)
    return solution


def _solution(problem: Problem, objective: Objective) -> Solution:
    ensemble = problem.ensemble()
    states, priors = ensemble.states, ensemble.priors
    objective.check(len(priors))
    best = objective.solve(states, priors)
    measurement = Measurement.of(
        ensemble.labels, best.effects, priors=priors, states=states, objective=objective
    )
    value, bound = float(best.value), float(best.bound)
    if not is_min_error(objective):
        success = float(success_of(confusion_of(best.effects, states), priors))
        return Solution(ensemble, measurement, success, None, None, value, bound)
    weighted = ensemble.weighted
    pretty_good = float(optimum.success_probability(optimum.pretty_good_povm(weighted), weighted))
    return Solution(
        ensemble, measurement, value, bound, pretty_good, value, bound, problem.receiver()
    )
