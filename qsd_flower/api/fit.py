"""From labs' measured counts to a measurement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from qsd_flower.api.score import (
    Lab,
    Score,
    each_lab,
    files_among,
    lab_names,
    score_summary,
)
from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.components import build, convert
from qsd_flower.config.composition import compose
from qsd_flower.config.overrides import gather
from qsd_flower.errors import InputError
from qsd_flower.federation.runtime import Runtime
from qsd_flower.files import write_json
from qsd_flower.inference.assessment import Assessment, Priors, assess
from qsd_flower.inference.counts_file import load_counts
from qsd_flower.inference.plan import MAX_LABS, Plan, agree
from qsd_flower.inference.summaries import FitSummary
from qsd_flower.quantum.ensemble import encode_matrix
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.reporting.report import report
from qsd_flower.simulation.world import Seed
from qsd_flower.store.drafts import Draft, drafting
from qsd_flower.store.folders import MEASUREMENT_FILES, RESULT_FILES, make_folder
from qsd_flower.store.summary import versions

if TYPE_CHECKING:
    import pandas as pd

FIT_FILES = (*RESULT_FILES, *MEASUREMENT_FILES)
LabCount = Annotated[int, msgspec.Meta(ge=1, le=MAX_LABS)]


@dataclass(frozen=True, eq=False)
class FitResult(Score):
    in_sample_optimum: float
    measurement: Measurement
    out: Path

    @property
    def labs(self) -> "pd.DataFrame":
        """What each lab reaches alone and by joining, and whether it disagrees with the rest."""
        import pandas as pd

        return pd.json_normalize(self.summary["labs"]).set_index("name")


@dataclass(frozen=True)
class _Settings:
    runtime: Runtime
    seed: int
    clients: int
    out: str | None


def fit(
    *labs: Lab | Sequence[Lab],
    priors: Priors = None,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    **settings: Any,
) -> FitResult:
    """Fit one measurement to the labs' counts: files, or {label: {basis: Qiskit counts}}.

    `priors` maps labels to priors, or is "equal" or "observed". The settings are `seed`, `runtime`
    with its keys, and, for a running federation whose labs name their own files, `clients`.
    """
    sources, chosen = each_lab(labs), _settings(overrides, settings)
    if out := out or chosen.out:
        Draft(Path(out).expanduser(), "fit").refuse_to_overwrite(FIT_FILES)
    plan, statistics, names = _collect(sources, chosen)
    assessment = assess(plan, statistics, priors, names)
    measurement = Measurement(plan.labels, assessment.povm, priors=assessment.priors)
    summary = msgspec.to_builtins(_summary(plan, assessment, chosen.seed))
    folder = _save(out, measurement, summary)
    held_out = assessment.held_out
    return FitResult(
        held_out.success, held_out.ci95, summary, assessment.in_sample, measurement, folder
    )


def _settings(overrides: Sequence[str], settings: Mapping[str, Any]) -> _Settings:
    values = gather(overrides, settings)
    for key in values:
        if key.partition(".")[0] not in ("runtime", "seed", "clients", "out"):
            raise InputError(f"a fit takes the settings runtime, seed, clients and out, got {key}")
    config = compose(values)
    return _Settings(
        runtime=build(config["runtime"], Runtime, "runtime"),
        seed=convert(config["seed"], Seed, "seed"),
        clients=convert(config["clients"], LabCount, "clients"),
        out=config["out"],
    )


def _collect(
    sources: Sequence[Lab], settings: _Settings
) -> tuple[Plan, list[dict[str, Array]], list[str]]:
    """The plan that the labs agree on, their statistics, and their names."""
    runtime, seed = settings.runtime, settings.seed
    if not sources and not getattr(runtime, "address", None):
        raise InputError("give at least one counts file")
    names = lab_names(sources) or [f"lab-{lab}" for lab in range(settings.clients)]
    if not runtime.shares_memory:
        if len(files := files_among(sources)) < len(sources):
            raise InputError("counts given as Python objects need runtime=inprocess")
        collected = runtime.collect(files=files, names=names, seed=seed)
        return collected.plan, collected.statistics, names
    labs = [load_counts(source) for source in sources]
    plan = agree([counts.outline() for counts in labs], names)
    rngs = (keyed_rng(seed, "folds", lab) for lab in range(len(labs)))
    return plan, [own.statistics(plan, rng) for own, rng in zip(labs, rngs, strict=True)], names


def _summary(plan: Plan, assessment: Assessment, seed: int) -> FitSummary:
    scored = score_summary(plan.labels, assessment.priors, assessment.held_out)
    return FitSummary(
        **msgspec.structs.asdict(scored),
        in_sample_optimum=assessment.in_sample,
        shots=sum(lab.shots for lab in assessment.labs),
        missing_bases=assessment.missing or None,
        table="projectors" if plan.exposure else "bases",
        labs=assessment.labs,
        states=[encode_matrix(state) for state in assessment.states],
        seed=seed,
        versions=versions(),
    )


def _save(out: str | Path | None, measurement: Measurement, summary: dict[str, Any]) -> Path:
    folder = make_folder(out)
    with drafting(folder, "fit", FIT_FILES) as draft:
        measurement.save(draft.folder)
        write_json(draft.folder / "summary.json", summary)
        draft.deliver()
        report(folder)
    return folder
