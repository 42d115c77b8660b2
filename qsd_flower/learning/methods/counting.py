"""A method whose labs reply with counts."""

from abc import abstractmethod

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.learning.batch import Batch
from qsd_flower.learning.methods import evening
from qsd_flower.learning.methods.method import Arrays, Format, Method, Replies, Shots, State, Task


class Counting(Method):
    """Private replies hold the counts alone. Others are also evened out over the labs."""

    shots: Shots

    @abstractmethod
    def settings_and_outcomes(self, task: Task) -> tuple[int, int]: ...

    @abstractmethod
    def tally(self, task: Task, batch: Batch, received: Arrays) -> Array:
        """(labs, repeats, classes, settings, outcomes)."""

    def fresh_memory(self, task: Task, labs: int) -> Arrays:
        return {} if task.is_private else evening.fresh_memory(labs, self._shape(task))

    def train(self, task: Task, batch: Batch, received: Arrays) -> Arrays:
        counts = self.tally(task, batch, received)
        if task.is_private:
            return {"counts": counts}
        sums = evening.Sums.of_counts(counts.astype(np.float32))
        return {"counts": counts} | evening.reply_and_memory(sums, received, self.shots)

    def reply_format(self, task: Task) -> Format:
        plain: Format = {"counts": (self._shape(task), np.uint32)}
        return plain if task.is_private else plain | evening.reply_format(self._shape(task))

    def pooled(self, task: Task, state: State, replies: Replies) -> tuple[Array, State]:
        """The round's counts to learn from, and what to keep in the state."""
        if task.is_private:
            return replies.total("counts"), {}
        plain = evening.Sums.of_counts(replies.total("counts"))
        sums, totals = evening.evened(state, replies, plain, plain.trials)
        return sums.values, totals

    def _shape(self, task: Task) -> tuple[int, ...]:
        return task.repeats, task.classes, *self.settings_and_outcomes(task)
