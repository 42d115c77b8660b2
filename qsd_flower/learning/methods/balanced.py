"""`method=balanced`: angle averaging that descends the error under the right prior."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array
from qsd_flower.components import Count, Positive, Probability
from qsd_flower.learning.batch import Batch, class_counts
from qsd_flower.learning.methods import evening
from qsd_flower.learning.methods.descent import Descent, at_each_lab, random_angles, where_heard
from qsd_flower.learning.methods.method import (
    Arrays,
    Format,
    Learned,
    Replies,
    State,
    Task,
    target_priors,
)

Exponent = Annotated[float, Meta(ge=0, le=2)]
LEAST_ROUNDS = 5


class Balanced(Descent, kw_only=True):
    """Labs split their SGD update by class; the server weights each class by prior over share.

    The server scales the combined update to a shrinking length, so the same settings suit any
    states and noise, and it reports a weighted average of its iterates.

    Attributes:
        server_lr: Radians, the length of the first server step.
        local_decay: Local steps shrink as round^-local_decay, since long ones drift to a lab's
            own optimum.
        local_growth: Local steps grow with the number of angles, up to this many.
        server_decay: The server's step shrinks as clock^-server_decay.
        steady_tick: The clock gains 1 when the gradient turns round, and this while it does not.
        memory: The share that the running means keep each round: those of the gradient's squared
            length, and of each class's gradient.
        burn_in: The clock reading at which an iterate counts half in the average.
        left_behind: Radians between the iterates and their average at which the average's past
            loses half its weight each round.
    """

    takes_dropout: ClassVar[bool] = True
    server_lr: Positive
    local_decay: Exponent = 0.7
    local_growth: Count = 10
    server_decay: Exponent = 0.85
    steady_tick: Probability = 0.3
    memory: Annotated[float, Meta(ge=0, lt=1)] = 0.88
    left_behind: Annotated[float, Meta(ge=0.01, le=1e6)] = 0.58
    burn_in: Annotated[float, Meta(ge=0, le=1000)] = 3.0

    def caveats(self, task: Task) -> list[str]:
        advice = "lower sync_every, or use method=tomography"
        few = f"balanced takes one server step a round and needs {LEAST_ROUNDS} or more"
        return [f"{few}, got {task.rounds}; {advice}."] if task.rounds < LEAST_ROUNDS else []

    def adds(self, task: Task) -> bool:
        return True

    def fresh_memory(self, task: Task, labs: int) -> Arrays:
        return evening.fresh_memory(labs, _sums_shape(task))

    def start(self, task: Task, rng: np.random.Generator) -> State:
        theta = random_angles(task.angles_shape, rng).astype(float)
        per_repeat, per_class = (
            np.zeros((task.repeats, 1)),
            np.zeros((task.repeats, task.classes, 1)),
        )
        return {
            "round": np.ones(1),
            "theta": theta,
            "average": theta,
            "gradient": np.zeros_like(theta),
            **dict.fromkeys(["weight", "square", "clock"], per_repeat),
            **dict.fromkeys(["seen", "recent_counts", "recent_sums"], per_class),
        }

    def instruct(self, task: Task, state: State) -> Arrays:
        return {"theta": state["theta"].astype(np.float32)[None]}

    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        """The gradients along the local path, summed by class, and the class counts."""
        theta = at_each_lab(received["theta"], batch)
        growth = min(task.circuit.parameters, self.local_growth)
        rate = self.lr * growth / batch.steps / batch.round**self.local_decay
        sums = np.zeros((task.classes, *theta.shape), np.float32)
        squares = np.zeros(sums.shape[:-1], np.float32)
        classes = np.arange(task.classes, dtype=np.uint8)[:, None, None]
        for labels, gradient in zip(batch.labels, self.gradients(task, batch, theta), strict=True):
            is_own = classes == labels
            sums += is_own[..., None] * gradient
            squares += is_own * np.einsum("lrp,lrp->lr", gradient, gradient)
            theta -= rate * gradient
        counts = class_counts(batch.labels, task.classes)
        own = evening.Sums(np.moveaxis(sums, 0, 2)[..., None, :], _by_repeat(counts))
        return {
            "sums": sums.swapaxes(0, 1),
            "counts": counts.swapaxes(0, 1),
            "squares": _by_repeat(squares),
            **evening.reply_and_memory(own, received),
        }

    def reply_format(self, task: Task) -> Format:
        sums, counts = (task.classes, *task.angles_shape), (task.classes, task.repeats)
        return {
            "sums": (sums, np.float32),
            "counts": (counts, np.uint32),
            "squares": (_sums_shape(task)[:-1], np.float32),
            **evening.reply_format(_sums_shape(task)),
        }

    def aggregate(self, task: Task, state: State, replies: Replies, priors: Array | None) -> State:
        plain = evening.Sums(
            replies.total("sums").swapaxes(0, 1)[:, :, None], _by_repeat(replies.total("counts"))
        )
        (values, counts), kept = evening.evened(state, replies, plain, replies.total("squares"))
        # Long local steps take labs apart, which would pass for a difference in their states.
        is_early = state["round"].reshape(-1, 1, 1) <= LEAST_ROUNDS
        sums = np.where(is_early, plain.values[:, :, 0], values[:, :, 0])
        counts = np.where(is_early, plain.trials, counts)
        state = state | {
            **kept,
            "seen": state["seen"] + plain.trials,
            "recent_counts": self.memory * state["recent_counts"] + counts,
            "recent_sums": self.memory * state["recent_sums"] + sums,
        }
        step = self._step(state, _prior_weighted_gradient(state, sums, counts, priors))
        return state | where_heard(counts.sum(axis=(1, 2)) > 0, step, state)

    def _step(self, state: State, gradient: Array) -> State:
        turned = (gradient * state["gradient"]).sum(axis=1, keepdims=True) < 0
        clock = np.maximum(state["clock"] + np.where(turned, 1, self.steady_tick), 1)
        square = self.memory * state["square"] + (1 - self.memory) * (gradient**2).sum(
            axis=1, keepdims=True
        )
        length = np.sqrt(square / (1 - self.memory ** state["round"])) + 1e-9
        step = self.server_lr * clock**-self.server_decay * gradient / length
        theta = state["theta"] - step
        lag = ((theta + step / 2 - state["average"]) ** 2).sum(axis=1, keepdims=True)
        gain = 1 / (1 + (self.burn_in / clock) ** 2)
        weight = state["weight"] / (1 + lag / self.left_behind**2) + gain
        average = state["average"] + gain / weight * (theta - state["average"])
        return {
            "round": state["round"] + np.ones_like(clock),
            "theta": theta,
            "average": average,
            "gradient": gradient,
            "weight": weight,
            "square": square,
            "clock": clock,
        }

    def learned(self, task: Task, state: State) -> Learned:
        return Learned(angles=state["average"][None])


def _sums_shape(task: Task) -> tuple[int, ...]:
    """For `evening`: each class has one cell, which holds its gradient."""
    return task.repeats, task.classes, 1, task.circuit.parameters


def _by_repeat(array: Array) -> Array:
    """(classes, ..., repeats) → (..., repeats, classes, 1)."""
    return np.moveaxis(array, 0, -1)[..., None]


def _prior_weighted_gradient(
    state: State, sums: Array, counts: Array, priors: Array | None
) -> Array:
    """Σ_k π_k (b_k + (G_k − n_k b_k) / (n s_k)), of shape (repeats, parameters).

    G_k are this round's `sums` (repeats, classes, parameters), n_k its `counts`, and s_k the pooled
    share. The class's recent mean gradient b_k takes out the noise of n_k about n s_k.
    """
    seen = state["seen"][..., 0]
    expected = target_priors(None, seen)[..., None] * counts.sum(axis=1, keepdims=True)
    recent = state["recent_sums"] / np.maximum(state["recent_counts"], 1e-9)
    by_class = recent + (sums - counts * recent) / np.maximum(expected, 1e-9)
    return (target_priors(priors, seen)[..., None] * by_class).sum(axis=1)
