"""Every repeat's scores in every round, and the two tables that are made of them."""

from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.arrays import Array, chunks
from qsd_flower.files import atomically
from qsd_flower.simulation.evaluator import Scores
from qsd_flower.simulation.figures import BESIDE, DISTANCE, FIGURES, SUCCESS
from qsd_flower.store.tables import write_table

METRICS = (DISTANCE, SUCCESS)
COLUMNS = (*METRICS, "shots", "theta")
QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
ROWS_AT_ONCE = 1 << 19


class History:
    def __init__(self, rounds: int, repeats: int) -> None:
        self.shape = (rounds, repeats)
        self.scores: dict[str, Array] = {}
        self.per_round: list[dict[str, Any]] = []
        self.labs: list[list[int]] = []
        self.replies: float = 0  # per repeat

    def add(self, event: Scores) -> None:
        given = {name: array for name in COLUMNS if (array := getattr(event, name)) is not None}
        given |= event.figures
        if event.round == 1:
            self.scores = {name: np.empty(self.shape, one.dtype) for name, one in given.items()}
        for name in self.scores.keys() - given.keys():  # it does not hold for a lab that came late
            del self.scores[name]
            for earlier in self.per_round:
                earlier |= {key: None for key in earlier if key.startswith(name)}
        for name, table in self.scores.items():
            table[event.round - 1] = given[name]
        row: dict[str, Any] = {"round": event.round, "shots": float(event.shots.mean())}
        if DISTANCE in self.scores:
            row |= _statistics(DISTANCE, given[DISTANCE])
        row |= _statistics(SUCCESS, given[SUCCESS] if SUCCESS in self.scores else None)
        for name in event.figures:
            row |= _statistics(name, given[name] if name in self.scores else None)
        row["shot_noise_bound"] = event.shot_noise_bound
        self.labs.append(event.labs)
        self.replies += len(event.labs) - event.absent
        self.per_round.append(row | {"labs": " ".join(map(str, event.labs))})

    def set_measured(self, success: Array | None, name: str = SUCCESS) -> None:
        """A score that was measured is known for the last round only."""
        self.scores[name] = np.full(self.shape, np.nan)
        for row in self.per_round:
            row |= _statistics(name, None)
        if success is not None:
            self.scores[name][-1] = success
            self.per_round[-1] |= _statistics(name, success)

    def write(self, folder: Path, *, one_angle: bool) -> None:
        import polars as pl

        write_table(folder / "per_round.csv", self.per_round)
        rounds, repeats = self.shape
        figures = [name for name in (*FIGURES, *BESIDE.values()) if name in self.scores]
        names = [*COLUMNS[: None if one_angle else -1], *figures]
        with atomically(folder / "rounds.csv") as scratch, scratch.open("wb") as file:
            for part in chunks(repeats, rounds, ROWS_AT_ONCE):
                repeat, round_ = np.mgrid[part, 1 : rounds + 1].reshape(2, -1)
                columns = {
                    name: self.scores[name][:, part].T.ravel() if name in self.scores else None
                    for name in names
                }
                table = pl.DataFrame(
                    {"repeat": repeat, "round": round_, **columns}, nan_to_null=True
                )
                table.write_csv(file, include_header=part.start == 0)


def _statistics(name: str, values: Array | None) -> dict[str, float | None]:
    keys = [f"{name}_{key}" for key in ("mean", "std", *QUANTILES)]
    if values is None:
        return dict.fromkeys(keys)
    ordered = np.sort(values)
    places = np.multiply(list(QUANTILES.values()), len(ordered) - 1)
    quantiles = np.interp(places, np.arange(len(ordered)), ordered).tolist()
    std = float(ordered.std(ddof=1)) if len(ordered) > 1 else None
    return dict(zip(keys, [float(values.mean()), std, *quantiles], strict=True))
