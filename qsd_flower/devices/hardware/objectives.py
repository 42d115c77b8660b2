"""A backend's circuits for any objective, with its limit held under the calibrated noise."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.hardware.calibration import Calibration
from qsd_flower.devices.hardware.compiling import calibration_for, circuit_of, drafts_for
from qsd_flower.devices.hardware.draft import Draft
from qsd_flower.devices.hardware.noisy import NoisyBatch
from qsd_flower.devices.hardware.transfer import coefficients
from qsd_flower.errors import InputError
from qsd_flower.quantum.objectives.linear import Linear
from qsd_flower.quantum.objectives.objective import Objective, confusion_of, success_of
from qsd_flower.quantum.optimum import optimal_povm
from qsd_flower.quantum.synthesis.candidate import Candidate, Progress
from qsd_flower.quantum.synthesis.goals import judge_for, stand_ins_for
from qsd_flower.quantum.synthesis.merit import Judge
from qsd_flower.quantum.synthesis.stand_ins import rewarded
from qsd_flower.quantum.synthesis.tuning import Slopes, cautious_answers, tune

CAUTION = 1.0  # added to the limit's multiplier, in units of the largest reward
WORTHLESS = 1e-6  # a gain over the answer that ignores the state


def compile_objective(
    backend: Any,
    objective: Objective,
    states: Array,
    priors: Array,
    effects: Array,
    *,
    max_cx: int | None = None,
    progress: Progress | None = None,
) -> list[tuple[float, Candidate]]:
    """The best predicted score found at each number of CNOTs, and its circuit, within the limit."""
    calibration = calibration_for(backend, states.shape[-1], max_cx)
    judge = judge_for(objective, states, priors, effects)
    stand_ins, limit = stand_ins_for(judge, states, effects), judge.limit
    if limit and limit.most:  # noise uses up some of the limit, which raises its multiplier
        rewards = objective.solve(states, priors).rewards
        extra = CAUTION * abs(rewards).max() / abs(limit.weights).max()
        stand_ins.append(rewarded(rewards - extra * limit.weights, states))
    best: dict[int, tuple[float, Candidate]] = {}
    least, floor = np.inf, _blind_score(judge) + WORTHLESS if limit else -np.inf
    useful = (floor + judge.parts(confusion_of(effects, states)).min()) / 2
    for weighted in (stand_in.weighted for stand_in in stand_ins):
        for draft, joint in drafts_for(
            calibration, weighted, optimal_povm(weighted, gap=1e-5), max_cx, progress
        ):
            model = DraftModel.of(calibration, draft, states)
            chances = model(np.zeros(model.size))[0]
            choices = list(cautious_answers(judge, chances, joint.argmax(axis=1)))
            for answers in [*choices[:-1][:3], choices[-1]]:
                offsets = np.zeros(model.size)
                if not isinstance(objective, Linear) and (not limit or limit.most):
                    offsets = tune(model, model.size, judge, answers)
                score, candidate = model.judged(offsets, judge, answers)
                if score > best.get(len(draft.pairs), (floor,))[0]:
                    best[len(draft.pairs)] = score, candidate
                for tried in (chances, candidate.chances) if limit else ():
                    assert limit and tried is not None
                    if judge.parts(confusion := judge.confusion(tried, answers)).min() > useful:
                        least = min(least, float(limit.of(confusion)))
                if score > -np.inf:
                    break
    if not best:
        assert limit
        raise InputError(_refusal(backend.name, judge, least))
    return [best[gates] for gates in sorted(best)]


@dataclass(frozen=True, eq=False)
class DraftModel:
    """A draft's noisy chances on `states`, as offsets are added to its rotations."""

    draft: Draft
    states: Array
    batch: NoisyBatch

    @classmethod
    def of(cls, calibration: Calibration, draft: Draft, states: Array) -> "DraftModel":
        strings = coefficients(states, draft.qubits)
        return cls(draft, states, NoisyBatch(calibration, [draft], strings, np.float64))

    @property
    def size(self) -> int:
        return self.draft.rotations.size

    def _moved(self, offsets: Array) -> Array:
        start = self.draft.rotations / np.linalg.norm(self.draft.rotations, axis=1, keepdims=True)
        return start + offsets.reshape(-1, 4)

    def rotations(self, offsets: Array) -> Array:
        moved = self._moved(offsets)
        return moved / np.linalg.norm(moved, axis=-1, keepdims=True)

    def __call__(self, offsets: Array) -> tuple[Array, Slopes]:
        point = self._moved(offsets).reshape(1, -1)

        def slopes(weights: Array) -> Array:
            which = np.zeros(len(weights), int)
            return self.batch.gradients(weights.mT, point[which], which)

        return self.batch.joint(point)[0].T, slopes

    def judged(self, offsets: Array, judge: Judge, answers: Array) -> tuple[float, Candidate]:
        size, chances = self.states.shape[-1], self(offsets)[0]
        draft = replace(self.draft, rotations=self.rotations(offsets))
        circuit = circuit_of(draft, answers, size)
        ideal = confusion_of(circuit.answer_effects(judge.answers, size), self.states)
        noisy = judge.confusion(chances, answers)
        return judge.score(noisy), Candidate(
            circuit,
            float(success_of(ideal, judge.priors)),
            layout=draft.layout,
            backend_success=float(success_of(noisy, judge.priors)),
            chances=chances,
            merit=judge.merit(ideal),
            backend_merit=judge.merit(noisy),
        )


def _blind_score(judge: Judge) -> float:
    """Of the best answer within the limit that is given whatever the state."""
    always = np.eye(judge.answers)[:, None].repeat(len(judge.priors), axis=1)
    return max(map(judge.score, always))


def _refusal(backend: str, judge: Judge, least: float) -> str:
    assert judge.limit
    title = judge.limit.title.lower()
    text = f"on {backend}, no circuit that tells the states apart keeps the {title} within "
    text += f"{judge.limit.most:g}"
    named = "objective=error_limit " * judge.objective.has_inconclusive
    if least == np.inf:
        return f"{text}. Try {named}with a higher objective.limit"
    text += f"; with half the optimum or more, the least found is {least:.2g}"
    return f"{text}. Try {named}objective.limit={1.1 * least:.2g}"
