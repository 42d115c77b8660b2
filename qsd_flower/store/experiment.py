"""An experiment file under `conf/experiment/`: a table of settings, and what was published."""

from dataclasses import dataclass
from typing import Any, Literal

from qsd_flower.components import CONF, Settings, convert
from qsd_flower.errors import InputError
from qsd_flower.files import read_document

Values = dict[str, Any]  # settings, by dotted key


class Panel(Settings):
    """`columns` are settings, the first being the x axis; or `published` and `published_sd`."""

    columns: list[str]
    rows: list[list[Any]]


@dataclass(frozen=True)
class Case:
    panel: int
    series: str
    varied: Values
    settings: Values
    published: float | None
    published_sd: float | None

    @property
    def name(self) -> str:
        varied = " ".join(f"{key}={value}" for key, value in self.varied.items())
        return ": ".join(filter(None, [self.series, varied]))


class Experiment(Settings):
    """Each row of each panel is run once for each of `series`, on top of `settings`.

    A series that sets all of a panel's columns itself is run once, and drawn as a level.
    """

    study: str
    title: str
    plot: Literal["boxes", "curves", "agreement", "lines"]
    panels: list[Panel]
    settings: Values
    series: dict[str, Values] | None = None
    metric: Literal["angular_distance", "success_probability"] = "angular_distance"
    statistic: Literal["mean", "median"] = "mean"
    published_repeats: int = 50
    reading_error: float = 0.01
    note: str = ""

    def cases(self) -> list[Case]:
        cases = []
        for index, panel in enumerate(self.panels):
            for label, series in (self.series or {"": {}}).items():
                is_fixed = all(column in series for column in panel.columns)
                for row in [[series[key] for key in panel.columns]] if is_fixed else panel.rows:
                    varied = dict(zip(panel.columns, row, strict=True))
                    published = varied.pop("published", None), varied.pop("published_sd", None)
                    cases.append(
                        Case(index, label, varied, self.settings | series | varied, *published)
                    )
        return cases


def find_experiments(studies: list[str]) -> dict[str, Experiment]:
    """The experiments of these studies, or with these names."""
    paths = sorted((CONF / "experiment").glob("*.yaml"))
    known = {path.stem: convert(read_document(path), Experiment, path.stem) for path in paths}
    chosen: dict[str, Experiment] = {}
    for study in studies:
        found = {name: one for name, one in known.items() if study in (name, one.study)}
        if not found:
            names = ", ".join(dict.fromkeys(one.study for one in known.values()))
            raise InputError(f"unknown study {study!r}; there are {names}")
        chosen |= found
    return chosen
