"""The measurement that a caller means: an object, a result, a file or a folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qsd_flower.errors import InputError
from qsd_flower.files import read_document
from qsd_flower.quantum.ensemble import checked_priors
from qsd_flower.quantum.measurement import Measurement, decode_states, read_measurement


def as_measurement(given: Any) -> Measurement:
    given = getattr(given, "measurement", given)
    if isinstance(given, Measurement):
        return given
    if not isinstance(given, str | Path):
        raise InputError(f"expected a result, a file or a folder, got a {type(given).__name__}")
    path = measurement_file(given)
    measurement = read_measurement(path)
    if measurement.states is None and (summary := summary_beside(path)).get("kind") == "fit":
        # Version 1 kept these in the summary only.
        priors = checked_priors(summary.get("priors"), measurement.labels)
        states = decode_states(summary.get("states"), measurement.povm.shape)
        return replace(measurement, priors=priors, states=states)
    return measurement


def measurement_file(given: str | Path) -> Path:
    path = Path(given).expanduser()
    return path / "measurement.json" if path.is_dir() else path


def summary_beside(path: Path) -> dict[str, Any]:
    beside = path.with_name("summary.json")
    summary = read_document(beside) if path.name == "measurement.json" and beside.exists() else {}
    return summary if isinstance(summary, dict) else {}


def personal_notes(path: Path) -> dict[str, Any]:
    """What a lab's own measurement records of its fit, in the keys of a summary."""
    notes = read_document(path).get("fit")
    return notes if isinstance(notes, dict) else {}
