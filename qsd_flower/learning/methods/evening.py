"""Where labs differ, each class is learned from all labs alike, and not from those rich in it.

Beside its plain sums, a lab sends them weighted by its samples over its samples of that class. They
are noisier, so the server uses them only as far as an analysis of variance shows that labs differ.
"""

from typing import NamedTuple

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.methods.method import Arrays, Format, Replies, State

FEW = 3.0  # samples added to a lab's class, which caps the weight of a rare one
DOUBT = 2.0  # standard errors that are taken off the variance between labs
HALF_WAY = 0.002  # that variance, over a trial's, at which both kinds of sum count alike


class Sums(NamedTuple):
    """`values` (..., repeats, classes, cells, entries) were added up over `trials` (..., cells)."""

    values: Array
    trials: Array

    @classmethod
    def of_counts(cls, counts: Array) -> "Sums":
        return cls(counts, _summed(counts))


def fresh_memory(labs: int, shape: tuple[int, ...]) -> Arrays:
    """For values of that `shape`."""
    return {
        "own_values": np.zeros((labs, *shape), np.float32),
        "own_trials": np.zeros((labs, *shape[:-1]), np.float32),
    }


def reply_format(shape: tuple[int, ...]) -> Format:
    return {
        "even_values": (shape, np.float32),
        "even_trials": (shape[:-1], np.float32),
        "holders": (shape[:-1], np.uint8),
        "between": (shape[:-1], np.float32),
    }


def reply_and_memory(sums: Sums, received: Arrays, trials_a_sample: int = 1) -> Arrays:
    """`holders` and `between` are changes, so that their running totals are sums over labs."""
    new = Sums(*(array.astype(np.float32, order="C") for array in sums))
    before = Sums(received["own_values"], received["own_trials"])
    now = Sums(before.values + new.values, before.trials + new.trials)
    by_class = _summed(now.trials)
    weights = (_summed(by_class)[..., None] / (by_class + FEW * trials_a_sample))[..., None]
    return {
        "even_values": weights[..., None] * new.values,
        "even_trials": weights * new.trials,
        "holders": ((now.trials > 0) & (before.trials == 0)).view(np.uint8),
        "between": _explained(now) - _explained(before),
        "own_values": now.values,
        "own_trials": now.trials,
    }


def evened(state: State, replies: Replies, plain: Sums, squares: Array) -> tuple[Sums, State]:
    """The round's sums to learn from, and the running totals to keep in the state.

    `squares` (repeats, classes, cells) is the sum of the trials' squared lengths.
    """
    even = Sums(replies.total("even_values"), replies.total("even_trials"))
    added = {
        "all_values": plain.values,
        "all_trials": plain.trials,
        "all_squares": squares,
        "all_even_trials": even.trials,
        "holders": replies.total("holders"),
        "between": replies.total("between"),
    }
    totals = {name: state.get(name, 0) + array for name, array in added.items()}
    share = _even_share(totals)
    scale = _summed(totals["all_trials"]) / _summed(totals["all_even_trials"]).clip(1e-9)
    gain = share * scale[..., None]
    values = (1 - share[..., None]) * plain.values + gain[..., None] * even.values
    return Sums(values, (1 - share) * plain.trials + gain * even.trials), totals


def _even_share(totals: State) -> Array:
    """Near 1 where labs differ, both on the whole and in that cell: (repeats, classes, cells)."""
    trials, holders = totals["all_trials"], totals["holders"].clip(1)
    common = _explained(Sums(totals["all_values"], trials))
    variance = (totals["all_squares"] - common).clip(0) / (trials - 1).clip(1)
    by_chance = (holders - 1) * variance
    excess, worth = totals["between"] - common - by_chance, by_chance * trials / holders
    doubt = DOUBT * np.sqrt(2 * _total(by_chance * variance))
    whole = _share(_total(excess) - doubt, _total(worth))
    return whole[:, None, None] * _share(excess, worth)


def _share(excess: Array, worth: Array) -> Array:
    """`excess` over `worth` estimates the variance between labs, over that of one trial."""
    excess = excess.clip(0)
    return excess / (excess + HALF_WAY * worth.clip(1))


def _explained(sums: Sums) -> Array:
    """The part of the trials' squared lengths that their mean accounts for."""
    return _summed(sums.values**2) / np.maximum(sums.trials, 1)


def _total(array: Array) -> Array:
    """Over classes and cells."""
    return _summed(array.reshape(*array.shape[:-2], -1))


def _summed(array: Array) -> Array:
    """Over the last axis; for a short one, far quicker than `sum`."""
    size = array.shape[-1]
    return (array.reshape(-1, size) @ np.ones(size, np.float32)).reshape(array.shape[:-1])
