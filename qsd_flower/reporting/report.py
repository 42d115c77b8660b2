"""What a report shows, from a folder of stored results. Nothing is recomputed."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qsd_flower.errors import InputError
from qsd_flower.files import encode_table, read_text
from qsd_flower.reporting import describe, fit_text
from qsd_flower.reporting.latex import write_latex
from qsd_flower.reporting.page import Section, write_page
from qsd_flower.reporting.painter import draw
from qsd_flower.reporting.sweep_tables import (
    DIFFERENCES,
    RESULTS,
    differences_table,
    notes_on_shots,
    results_table,
)
from qsd_flower.store.adoption import adopt_report
from qsd_flower.store.comparison import Difference, compare
from qsd_flower.store.folders import writing_to
from qsd_flower.store.ownership import publish, read_manifest, subfolder
from qsd_flower.store.reproduction import load_reproduction
from qsd_flower.store.results import load_run, read_stored
from qsd_flower.store.sweep_index import Row, SweepIndex, job_folder, summary_columns


def report(folder: Any) -> Path:
    """Write `report.html`, and its plots, for a run, sweep, fit or reproduction.

    Returns the page, which has a spare name if the user's own `report.html` is there.
    """
    folder = Path(getattr(folder, "out", folder)).expanduser()
    with writing_to(folder), _without_garbage_collection():
        adopt_report(folder)
        title, sections = _contents(folder)
        return write_page(folder / "report.html", f"qsd-flower: {title}", sections)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Figures and fonts are so many objects that searching them would take a tenth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _contents(folder: Path) -> tuple[str, list[Section]]:
    if (folder / "reproduction.json").exists():
        title, sections = "Reproduction", _reproduction(folder)
    elif (folder / "sweep.json").exists():
        title, sections = "Sweep", _sweep(folder)
    elif not (folder / "summary.json").exists():
        raise InputError(f"{folder} holds no finished run, sweep, fit or reproduction")
    elif (summary := read_stored(folder / "summary.json")).get("kind") == "fit":
        title, sections = "Fit", _fit(folder, summary)
    else:
        row = summary_columns(load_run(folder).out) | {
            "method": summary["method"],
            "folder": folder,
        }
        title, sections = "Run", _runs(folder, [row], ["method"], [_results([row], ["method"])])
    return title, [*sections[:1], *_tradeoff(folder), *sections[1:]]


def _tradeoff(folder: Path) -> list[Section]:
    if not (path := folder / "summary.json").exists() or "objective" not in read_stored(path):
        return []
    text = "The line is the best that any measurement reaches at each limit."
    drawn = draw("tradeoff.draw_tradeoff", folder)
    return [Section("Trade-off", text, drawn)] if drawn else []


def _sweep(folder: Path) -> list[Section]:
    index = SweepIndex.read(folder)
    if not (rows := index.rows()):
        raise InputError(f"{folder}: no job has finished yet")
    unfinished = len(index.jobs) - len(rows)
    warning = [Section("Unfinished", f"{unfinished} jobs have no result.")] if unfinished else []
    tables, differences = sweep_tables(index, rows)
    if differences or "comparison.csv" in read_manifest(folder):
        compared = [one.to_row(index.keys) for one in differences]
        publish(folder / "comparison.csv", encode_table(compared))
    write_latex(folder / "results.tex", {one.text: one.table for one in tables if one.table})
    return warning + _runs(folder, _with_folders(folder, rows), index.keys, tables)


def sweep_tables(index: SweepIndex, rows: list[Row]) -> tuple[list[Section], list[Difference]]:
    """The results; and, if methods were swept, their differences and any notes on shots."""
    sections = [_results(_with_folders(index.folder, rows), index.keys)]
    if differences := compare(index, rows):
        table = differences_table(differences, index.keys)
        sections.append(Section("Paired differences", DIFFERENCES, table=table))
    if notes := notes_on_shots(differences, index):
        sections.append(Section("Shots", " ".join(notes)))
    return sections, differences


def _with_folders(sweep: Path, rows: list[Row]) -> list[Row]:
    return [row | {"folder": job_folder(sweep, row["job"])} for row in rows]


def _results(rows: list[Row], keys: list[str]) -> Section:
    table = results_table(rows, keys)
    spent = [describe.privacy_spent(read_stored(row["folder"] / "summary.json")) for row in rows]
    if any(spent):
        table = [[*line, one or "–"] for line, one in zip(table, ["Privacy", *spent], strict=True)]
    return Section("Results", RESULTS, table=table)


def _runs(folder: Path, rows: list[Row], keys: list[str], tables: list[Section]) -> list[Section]:
    from qsd_flower.reporting.plots.sweep import draw_sweep

    figures = [Section(*drawn) for drawn in draw_sweep(rows, keys, subfolder(folder / "plots"))]
    first = rows[0]["folder"]
    labels = ", ".join(load_run(first).summary["labels"])
    states = f"The first job's config.yaml. Its states are {labels}."
    config = Section("Config", states, code=read_text(first / "config.yaml", max_megabytes=64))
    return [*figures, *tables, config]


def _reproduction(folder: Path) -> list[Section]:
    from qsd_flower.reporting.plots.studies import draw_experiment

    stored = load_reproduction(folder)
    rows = stored.rows
    return [
        Section(
            experiment.title,
            experiment.note,
            draw_experiment(experiment, stored.runs[name], folder / name),
            describe.comparison_rows([row for row in rows if row["experiment"] == name]),
        )
        for name, experiment in stored.experiments.items()
    ]


def _fit(folder: Path, summary: dict[str, Any]) -> list[Section]:
    priors = zip(summary["labels"], summary["priors"], strict=True)
    labs = Section(
        "Labs",
        "Alone is the measurement fitted to the lab's own counts, and Joined the common one. "
        "Personal is the lab's own, which leans on the others as far as they are alike. Gains "
        "are over Alone. "
        "All are scored on the lab's held-out shots, and on the others' for what it lacks. "
        f"The figure is: {summary.get('value_title', 'success').lower()}.",
        table=fit_text.lab_rows(summary),
    )
    return [
        Section("Result", table=[("Quantity", "Value"), *fit_text.fit_rows(summary)]),
        *([labs] if summary["labs"] else []),
        Section(
            "Confusion matrix",
            "Estimated on held-out shots, with negative entries set to 0.",
            draw("fit.draw_confusion", summary, subfolder(folder / "plots") / "confusion"),
        ),
        Section(
            "Estimated states",
            "Maximum-likelihood density matrices from the pooled counts.",
            draw("fit.draw_states", summary, subfolder(folder / "plots") / "states"),
        ),
        Section("Priors", table=[("Label", "Prior"), *priors]),
    ]
