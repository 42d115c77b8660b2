"""From labs' measured counts to a measurement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from qsd_flower.api.fit_settings import FitSettings, fit_settings
from qsd_flower.api.labs import Calibrations, Lab, Setups, Source, each_lab, load_tables
from qsd_flower.api.score import Score, score_summary
from qsd_flower.api.tradeoff import tradeoff_note
from qsd_flower.config.user_code import fingerprint
from qsd_flower.errors import InputError
from qsd_flower.federation.order import Collected
from qsd_flower.federation.runtime import LabFiles
from qsd_flower.files import write_json
from qsd_flower.inference.assessment import Assessment, Priors, assess_and_check
from qsd_flower.inference.circuits import fit_circuit
from qsd_flower.inference.detection import Detection
from qsd_flower.inference.handover import measurement_of, personal_measurement, save_personal
from qsd_flower.inference.lab_table import LabAssessment
from qsd_flower.inference.own_files import add_counts, assess_counts
from qsd_flower.inference.readers.setups import load_setup
from qsd_flower.inference.readers.tally import Table
from qsd_flower.inference.summaries import DetectorSummary, FitSummary, PrivacySummary, value_fields
from qsd_flower.inference.sums import plan_of
from qsd_flower.quantum.ensemble import encode_matrix
from qsd_flower.quantum.measurement import Measurement, read_measurement
from qsd_flower.quantum.plates import Plates
from qsd_flower.quantum.synthesis.candidate import Progress
from qsd_flower.reporting.notebook import fit_html
from qsd_flower.reporting.report import report
from qsd_flower.store.drafts import Draft, drafting
from qsd_flower.store.folders import MEASUREMENT_FILES, RESULT_FILES, make_folder
from qsd_flower.store.lab_folders import lab_folders
from qsd_flower.store.receipts import inputs_digest, is_stored, write_receipt
from qsd_flower.store.results import read_stored
from qsd_flower.store.summary import versions

if TYPE_CHECKING:
    import pandas as pd

FIT_FILES = (*RESULT_FILES, *MEASUREMENT_FILES)
LAB_FILES = ("measurement.json", "measurement.qasm")
LAB_COLUMNS = list(LabAssessment.__struct_fields__)


@dataclass(frozen=True, eq=False)
class FitResult(Score):
    """`personal` has each lab's own measurement, for the labs whose counts were given to `fit`."""

    in_sample_optimum: float
    measurement: Measurement
    out: Path
    personal: dict[str, Measurement] = field(default_factory=dict)

    @property
    def labs(self) -> "pd.DataFrame":
        """What each lab reaches alone, joined and personally, and whether it disagrees.

        A running federation gives only the rows that labs share, and a private fit gives none.
        """
        import pandas as pd

        rows = self.summary["labs"]
        table = pd.json_normalize(rows) if rows else pd.DataFrame(columns=LAB_COLUMNS)
        return table.set_index("name")

    def _repr_html_(self) -> str:
        return fit_html(self.summary, self.out)


def fit(
    *labs: Lab | Sequence[Lab],
    priors: Priors = None,
    setup: Setups = None,
    calibration: Calibrations = None,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    progress: Progress | None = None,
    config_dir: str | Path | None = None,
    **settings: Any,
) -> FitResult:
    """Fit one measurement to the labs' counts.

    A lab is a file, a DataFrame, {label: {basis: Qiskit counts}}, a `Result` or `PrimitiveResult`
    whose circuits name their label and basis, or (result, [(label, basis), …]). `setup` is a file
    or its content, and `calibration` a file: one for all labs, or a list with one for each.

    `priors` maps labels to priors, or is "equal" or "observed". The settings are `seed`, `runtime`
    with its keys, and, for a running federation whose labs name their own files, `clients`.

    `objective` is a name, or a dict with its `name` and settings. Where the order of the labels
    matters to it, that is the order of the list `labels` or of `priors`, and else the sorted one.

    With `privacy={"epsilon": 1}` the result is differentially private for one sample, of at most
    `privacy.shots` shots. Its labels must be public: the keys of `priors`, or the list `labels`.
    """
    sources, chosen = (
        each_lab(labs, setup, calibration),
        fit_settings(overrides, settings, priors, config_dir),
    )
    if not sources and not getattr(chosen.runtime, "address", None):
        raise InputError("give at least one counts file")
    if not sources and (setup or calibration):
        raise InputError("in a running federation each lab names its setup in its node.toml")
    folders = {} if chosen.terms else lab_folders(source.name for source in sources)
    files = [*FIT_FILES, *(f"{own}/{name}" for own in folders.values() for name in LAB_FILES)]
    tables = load_tables(sources)
    inputs = _inputs(tables, [load_setup(one.setup).plates for one in sources], priors, chosen)
    if out := out or chosen.out:
        if is_stored(folder := Path(out).expanduser(), inputs):
            return _stored(folder, folders)
        Draft(folder, "fit").refuse_to_overwrite(files)
    collected, assessment, own_fits = _assess(sources, tables, priors, chosen)
    plates = load_setup(sources[0].setup if sources else None).plates
    measurement = measurement_of(assessment, fit_circuit(assessment, progress), plates)
    setups = {source.name: source.setup for source in sources}
    personal = {
        name: measurement
        if own is assessment
        else personal_measurement(own, load_setup(setups[name]).plates)
        for name, own in own_fits.items()
    }
    folders = {name: folders[name] for name in personal}
    summary = msgspec.to_builtins(
        _summary(collected, assessment, measurement, tables, folders, chosen.seed)
    )
    tradeoff = tradeoff_note(
        assessment.objective,
        assessment.states,
        assessment.priors,
        summary,
        line="Optimum on the estimated states",
        dot="Held out",
    )
    folder = make_folder(out)
    with drafting(folder, "fit", files) as draft:
        measurement.save(draft.folder, **tradeoff)
        for name, own in personal.items():
            save_personal(own, own_fits[name], draft.folder / folders[name])
        write_json(draft.folder / "summary.json", summary)
        draft.deliver()
        report(folder)
        write_receipt(folder, inputs)
    held_out = assessment.held_out
    return FitResult(
        held_out.success,
        held_out.ci95,
        summary,
        assessment.in_sample,
        measurement,
        folder,
        personal,
    )


def _inputs(
    tables: Mapping[str, Table], plates: list[Plates], priors: Priors, settings: FitSettings
) -> str | None:
    """None for counts that stay at their labs, and for private ones, which it would give away."""
    if settings.terms or not tables:
        return None
    code = fingerprint(type(settings.aim.built()))
    return inputs_digest(tables, plates, priors, replace(settings, out=None), code)


def _stored(folder: Path, of_labs: Mapping[str, Any]) -> FitResult:
    summary = read_stored(folder / "summary.json")
    success, ci95 = summary["success_probability"], tuple(summary["ci95"])
    measurement = read_measurement(folder / "measurement.json")
    paths = {name: folder / own / "measurement.json" for name, own in of_labs.items()}
    personal = {name: read_measurement(path) for name, path in paths.items() if path.exists()}
    optimum = summary["in_sample_optimum"]
    return FitResult(success, ci95, summary, optimum, measurement, folder, personal)


def _assess(
    sources: Sequence[Source], tables: Mapping[str, Table], priors: Priors, settings: FitSettings
) -> tuple[Collected, Assessment, dict[str, Assessment]]:
    """Files on this machine give the table of labs and their own fits, unless it is private."""
    runtime, seed, terms, aim = settings.runtime, settings.seed, settings.terms, settings.aim
    names = list(tables) or [f"lab-{lab}" for lab in range(settings.clients)]
    labs, collected = [table.counts for table in tables.values()], None
    if not runtime.shares_memory:
        collected = runtime.collect(
            files=list(map(_files, sources)),
            names=names,
            seed=seed,
            priors=priors,
            privacy=settings.privacy,
            terms=terms,
            aim=aim,
        )
    collected = collected or Collected(add_counts(labs, names, seed, terms, aim.order), [], terms)
    if terms or not labs:
        return collected, assess_and_check(collected.sums, priors, aim.built()), {}
    assessment, results = assess_counts(labs, priors, names, seed, collected.sums, aim)
    personal = {row.name: own for row, own in results if own}
    return Collected(collected.sums, [row for row, _ in results]), assessment, personal


def _files(source: Source) -> LabFiles:
    if not isinstance(source.counts, str | Path) or isinstance(source.setup, Mapping):
        raise InputError("counts and setups given as Python objects need runtime=inprocess")
    optional = (Path(path) if path else None for path in (source.setup, source.calibration))
    return LabFiles(Path(source.counts), *optional)


def _detector_summary(detection: Detection, assessment: Assessment) -> DetectorSummary:
    held_out, readout = detection.held_out, detection.reading.confusion.tolist()
    if held_out is None:
        return DetectorSummary(None, None, detection.in_sample, readout)
    own = value_fields(assessment.objective, held_out, assessment.labels)
    return DetectorSummary(held_out.success, held_out.ci95, detection.in_sample, readout, **own)


def _summary(
    collected: Collected,
    assessment: Assessment,
    measurement: Measurement,
    tables: Mapping[str, Table],
    folders: dict[str, str],
    seed: int,
) -> FitSummary:
    sums, terms, plan = collected.sums, collected.terms, plan_of(collected.sums)
    spent = (terms.noise(each.size).spent for each in sums) if terms else None
    scored = score_summary(plan.labels, assessment.objective, assessment.held_out, tables)
    solved, shots = assessment.solved, round(assessment.cross.folds.sum())
    limit = solved.objective.limit_for(assessment.priors)
    return FitSummary(
        **msgspec.structs.asdict(scored),
        in_sample_optimum=assessment.in_sample,
        solved_limit=limit.most if limit else msgspec.UNSET,
        shots_needed=round(shots * solved.shortage) if solved.shortage else msgspec.UNSET,
        detector=_detector_summary(assessment.detection, assessment)
        if assessment.detection
        else None,
        circuit=figures.headline() if (figures := measurement.export.figures) else {},
        shots=shots,
        missing_bases=assessment.missing or None,
        table="projectors" if plan.exposure else "bases",
        labs=collected.labs,
        personal=folders,
        clients=sum(each.size for each in sums),
        privacy=PrivacySummary(*map(max, zip(*spent, strict=True))) if spent else None,
        sample_shots=terms.shots if terms else None,
        states=[encode_matrix(state) for state in assessment.states],
        seed=seed,
        versions=versions(),
    )
