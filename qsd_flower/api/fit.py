"""From labs' measured counts to a measurement."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qsd_flower.api.score import Lab, Priors, Score, each_lab, score_summary
from qsd_flower.components import build, convert
from qsd_flower.config.composition import compose
from qsd_flower.config.overrides import gather
from qsd_flower.errors import InputError
from qsd_flower.federation.job import FitJob
from qsd_flower.federation.runtime import Labs, Runtime
from qsd_flower.files import write_json
from qsd_flower.inference.counts_file import load_counts
from qsd_flower.quantum.ensemble import encode_matrix
from qsd_flower.quantum.measurement import Measurement
from qsd_flower.reporting.report import report
from qsd_flower.store.drafts import Draft, drafting
from qsd_flower.store.folders import MEASUREMENT_FILES, RESULT_FILES, make_folder
from qsd_flower.store.summary import versions

if TYPE_CHECKING:
    import pandas as pd

FIT_FILES = (*RESULT_FILES, *MEASUREMENT_FILES)
log = logging.getLogger(__name__)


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


def fit(
    *labs: Lab | Sequence[Lab],
    priors: Priors = None,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    **settings: Any,
) -> FitResult:
    """Fit one measurement to the labs' counts: files, or {label: {basis: Qiskit counts}}.

    `priors` maps labels to priors, or is "observed". The settings are `seed`, `runtime` with its
    keys, and, for a running federation whose labs name their own files, `clients`.
    """
    sources = each_lab(labs)
    runtime, config = _fit_settings(overrides, settings)
    is_remote = bool(getattr(runtime, "address", None))
    if not sources and not is_remote:
        raise InputError("give at least one counts file")
    if not isinstance(priors, Mapping | str | None):
        raise InputError(f'priors: expected a dict by label, or "observed", got {priors!r:.60}')
    named = (
        {str(label): prior for label, prior in priors.items()}
        if isinstance(priors, Mapping)
        else priors
    )
    clients = len(sources) or config["clients"]
    job = convert({"clients": clients, "seed": config["seed"], "priors": named}, FitJob)
    out = out or config["out"]
    if out:
        Draft(Path(out).expanduser(), "fit").refuse_to_overwrite(FIT_FILES)
    paths = [
        Path(source).expanduser().resolve() for source in sources if isinstance(source, str | Path)
    ]
    if len(set(paths)) < len(paths):
        raise InputError("a file is given twice; its shots would count as new ones")
    local = Labs(settings=[{"counts": str(path)} for path in paths])
    if runtime.shares_memory or len(paths) < len(sources):
        local = Labs(objects=[load_counts(source) for source in sources])
    names = [f"lab-{lab}" for lab in range(clients)]
    if len(paths) == clients:
        stems = [path.stem for path in paths]
        names = stems if len(set(stems)) == clients else list(map(str, sources))
    try:
        result = runtime.execute(job, local, lambda event: log.warning(event["text"]))
    except InputError as error:  # the server knows labs by number, and the user by file
        name_of = {f"lab-{lab}": name for lab, name in enumerate(names)}
        raise InputError(
            re.sub(r"lab-\d+", lambda lab: name_of.get(lab[0], lab[0]), str(error))
        ) from None

    summary: dict[str, Any] = score_summary(
        result["labels"], result["priors"], **result["held_out"]
    ) | {
        "kind": "fit",
        "in_sample_optimum": result["in_sample"],
        "shots": sum(lab["shots"] for lab in result["labs"]),
        "missing_bases": result["missing"] or None,
        "labs": [{"name": name, **lab} for name, lab in zip(names, result["labs"], strict=True)],
        "states": [encode_matrix(state) for state in result["states"]],
        "seed": job.seed,
        "versions": versions(),
    }
    measurement = Measurement(tuple(result["labels"]), result["povm"])
    folder = make_folder(out)
    with drafting(folder, "fit", FIT_FILES) as draft:
        measurement.save(draft.folder)
        write_json(draft.folder / "summary.json", summary)
        draft.deliver()
        report(folder)
    headline = (summary["success_probability"], summary["ci95"], summary)
    return FitResult(*headline, result["in_sample"], measurement, folder)


def _fit_settings(overrides: Sequence[str], settings: Mapping[str, Any]) -> tuple[Runtime, Any]:
    values = gather(overrides, settings)
    for key in values:
        if key.partition(".")[0] not in ("runtime", "seed", "clients", "out"):
            raise InputError(f"a fit takes the settings runtime, seed, clients and out, got {key}")
    config = compose(values)
    return build(config["runtime"], Runtime, "runtime"), config
