"""Rounds in which a lab is `present` (labs, repeats) in only some of the repeats."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.learning.aggregation import where_present
from qsd_flower.learning.methods.method import Arrays, Method, Task, blank_arrays

FLAG = "takes_dropout"


class Dropout:
    """Takes an absent lab out of a method's sums, and leaves its memory as it was."""

    def __init__(self, method: Method, task: Task) -> None:
        self._name = method.name or type(method).__name__
        if task.is_private:
            raise InputError(
                "dropout: an absent lab adds no noise, so privacy.epsilon would not hold in every "
                "repeat; use participation"
            )
        # A subclass with an `aggregate` of its own must give its own word.
        owner = next(one for one in type(method).__mro__ if {*vars(one)} & {"aggregate", FLAG})
        if not vars(owner).get(FLAG):
            raise InputError(
                f"dropout: method={self._name} does not say that its aggregate allows for absent "
                f"labs ({FLAG} = True); use participation"
            )

        def summands(task: Task) -> Arrays:
            blank = blank_arrays(method.reply_format(task), 1)
            return method.summands(task, blank, np.ones(1, int)) if method.adds(task) else {}

        self._summands = self._repeat_axes(summands, task)
        self._memory = self._repeat_axes(lambda task: method.fresh_memory(task, 1), task)

    def summands(self, summands: Arrays, present: Array) -> Arrays:
        return {
            name: where_present(present, array, np.zeros((), array.dtype), self._summands[name])
            for name, array in summands.items()
        }

    def memory(self, new: Arrays, old: Arrays, present: Array) -> Arrays:
        return {
            name: where_present(present, new[name], old[name], axis)
            for name, axis in self._memory.items()
        }

    def _repeat_axes(self, arrays_for: Callable[[Task], Arrays], task: Task) -> dict[str, int]:
        """The axis of each array that grows with the repeats."""
        few, more = (arrays_for(replace(task, repeats=repeats)) for repeats in (2, 3))
        axes = {}
        for name, array in few.items():
            grown = np.subtract(more[name].shape, array.shape)
            if np.abs(grown).sum() != 1:
                raise InputError(f"dropout: {name!r} of method={self._name} has no axis of repeats")
            axes[name] = int(grown.argmax())
        return axes
