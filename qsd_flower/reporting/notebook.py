"""Results as a table and a figure, for a notebook. Showing one writes nothing to its folder."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from qsd_flower.reporting import describe, fit_text
from qsd_flower.reporting.page import Section, fragment
from qsd_flower.reporting.report import sweep_tables
from qsd_flower.reporting.solve_text import solution_rows
from qsd_flower.store import results
from qsd_flower.store.sweep_index import SweepIndex

if TYPE_CHECKING:
    from qsd_flower.api.solve import Solution
    from qsd_flower.api.sweep import SweepResult

HEADER = ("Quantity", "Value")


class RunResult(results.RunResult):
    def _repr_html_(self) -> str:
        from qsd_flower.reporting.plots.convergence import draw_run

        with TemporaryDirectory() as scratch:
            if not (figure := self.out / "convergence.png").exists():  # as in a sweep's job
                figure = Path(shutil.copy(self.out / "per_round.csv", scratch)).with_name(
                    figure.name
                )
                draw_run(figure.parent, self.summary)
            rows, notes = describe.run_rows(self), " ".join(describe.run_notes(self))
            result = Section("Run", notes, table=[HEADER, *rows])
            return fragment([result, Section("Convergence", image=figure)])


def load_run(folder: str | Path) -> RunResult:
    """The result in a run's folder."""
    return RunResult(**vars(results.load_run(folder)))


def sweep_html(result: "SweepResult") -> str:
    index = SweepIndex.read(result.out)
    sections = sweep_tables(index, index.rows())[0] if any(result.job_ids) else []
    if result.failures:
        sections.append(Section("Failed", table=[("Job", "Error"), *result.failures.items()]))
    return fragment([*sections, *_stored_figure("Convergence", result.out / "plots")])


def fit_html(summary: dict[str, Any], folder: Path) -> str:
    sections = [Section("Fit", table=[HEADER, *fit_text.fit_rows(summary)])]
    if summary["labs"]:
        sections.append(Section("Labs", table=fit_text.lab_rows(summary)))
    return fragment([*sections, *_stored_figure("Confusion", folder / "plots")])


def solution_html(solution: "Solution") -> str:
    from qsd_flower.reporting.plots.fit import draw_confusion

    chances = {"labels": solution.labels, "confusion": solution.confusion.to_numpy().clip(0)}
    with TemporaryDirectory() as scratch:
        figure = draw_confusion(chances, Path(scratch, "confusion"))
        table = [HEADER, *solution_rows(solution)]
        return fragment(
            [Section("Optimum", solution.note or "", table=table), Section("Confusion", "", figure)]
        )


def _stored_figure(title: str, folder: Path) -> list[Section]:
    path = folder / f"{title.lower()}.png"
    return [Section(title, image=path)] if path.exists() else []
