"""`device=files`: requests and answers as CSV files, for an apparatus that Python cannot call."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.devices.device import Device
from qsd_flower.devices.request import Request
from qsd_flower.errors import BadAnswer, InputError, Waiting
from qsd_flower.files import encode_table, write_text
from qsd_flower.inference.readers.cells import number
from qsd_flower.inference.readers.outcomes import ANSWER, read_outcomes
from qsd_flower.quantum.circuit import Circuit

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Question:
    """A request as the bench sees it: a `table`, the `circuit` that its angles turn, and files."""

    request: Request

    @property
    def name(self) -> str:
        return self.request.name

    @property
    def circuit(self) -> Circuit:
        return self.request.circuit

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._rows())

    @cached_property
    def settings(self) -> range:
        """Their numbers begin with digits of their own, so no other request's answer can pass."""
        count = len(self.request.shots)
        first = (zlib.crc32(self.name.encode()) % 900_000 + 100_000) * 10 ** len(str(count))
        return range(first + 1, first + 1 + count)

    def path(self, suffix: str) -> Path:
        return self.request.exchange / f"{self.name}.{suffix}"

    def write(self) -> None:
        """The table comes last, since a bench may be watching for it."""
        self.request.exchange.mkdir(parents=True, exist_ok=True)
        files = {
            "qasm": self.circuit.to_template(),
            "request.csv": encode_table(self._rows()).decode(),
        }
        for suffix, text in files.items():
            if not self.path(suffix).exists():
                write_text(self.path(suffix), text)

    def counts_in(self, answer: Any) -> Array:
        """(settings, outcomes), from a file, a DataFrame or {setting: Qiskit's counts}."""
        source = answer if isinstance(answer, str | Path) else "the answer"
        counts = np.zeros((len(self.settings), len(self.circuit.answers)))
        for setting, outcome, times in read_outcomes(answer, len(self.circuit.measured), ANSWER):
            place = number(setting) - self.settings.start
            if not (0 <= place < len(self.settings) and place % 1 == 0):
                raise InputError(
                    f"{source}: setting {setting:.20} is of another request; this one has "
                    f"{self.settings[0]} to {self.settings[-1]}"
                )
            if times % 1:
                raise InputError(
                    f"{source}: setting {setting} has a count of {times:g}, which is not whole"
                )
            counts[int(place), outcome] += times
        totals = zip(self.settings, self.request.shots, counts.sum(axis=1), strict=True)
        for own, asked, given in totals:
            if given != asked:
                raise InputError(f"{source}: setting {own} needs {asked} shots, got {given:.0f}")
        return counts.astype(np.int64)

    def _rows(self) -> list[dict[str, Any]]:
        request = self.request
        columns = self.settings, request.labels.tolist(), request.shots.tolist(), request.angles
        return [
            {"setting": setting, "label": request.names[label], "shots": shots}
            | {f"angle_{index}": angle for index, angle in enumerate(angles.tolist())}
            for setting, label, shots, angles in zip(*columns, strict=True)
        ]


class FilesDevice(Device):
    is_queued: ClassVar[bool] = True

    def take(self, request: Request) -> Array:
        question = Question(request)
        request.journal.write(
            f"{request.name}.asked", b""
        )  # so that the run has something to resume
        question.write()
        if not (answer := question.path("counts.csv")).exists():
            raise Waiting(f"waiting for {answer}", [question])
        try:
            counts = question.counts_in(answer)
        except InputError as error:
            raise BadAnswer(str(error), [question]) from None
        return np.tile(np.arange(counts.shape[1]), len(counts)).repeat(counts.ravel())

    def measure(
        self, circuit: Circuit, labels: Array, angles: Array, rng: np.random.Generator
    ) -> Array:
        """Outside a run: one setting a shot, in `exchange/`."""
        names = tuple(map(str, range(labels.max() + 1)))
        return self.take(Request(circuit, labels, angles, np.ones(len(labels), int), rng, names))
