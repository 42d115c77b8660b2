"""Ensembles from files, from plain data and from Qiskit's objects."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import convert
from qsd_flower.errors import InputError
from qsd_flower.files import lower_keys, read_document
from qsd_flower.quantum.ensemble import (
    MAX_STATES,
    Copies,
    Ensemble,
    check_qubits,
    checked_density,
    checked_priors,
    decode_entries,
    density_of_ket,
)

FORMS = ("ket", "density", "label", "qasm")
NOTES = ("name", "description", "comment")
PROBLEM_KEYS = ("_target_", "defaults")  # a problem's file under conf/ is an ensemble file too


def read_ensemble(path: Path, priors: Any = None) -> Ensemble:
    document = read_document(path, parse_float=str)  # a name such as 1.10 stays as typed
    try:
        states = lower_keys(document).get("states") if isinstance(document, dict) else None
        if not isinstance(states, list) or not all(isinstance(state, dict) for state in states):
            raise InputError('expected {"states": [{"name": "A", "ket": [1, 0]}, ...]}')
        return make_ensemble(document, priors, folder=path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def make_ensemble(states: Any, priors: Any = None, *, folder: Path = Path()) -> Ensemble:
    """An ensemble from a list of states, or a mapping from name to state, or a file's content.

    A state is an entry of an ensemble file, a Qiskit `Statevector`, `DensityMatrix`,
    `QuantumCircuit` or label, or an array.
    """
    if isinstance(states, Ensemble):
        states = states.to_entries()
    listed_priors, copies = None, 1
    if isinstance(states, Mapping) and _is_document(states):
        document = lower_keys(states)
        for key in sorted(document.keys() - {"states", "priors", "copies", *NOTES, *PROBLEM_KEYS}):
            raise InputError(
                f"unknown key {key!r:.40}; use states, priors, copies, {', '.join(NOTES)}"
            )
        states, listed_priors = document["states"], document.get("priors")
        copies = convert(document.get("copies", 1), Copies, "copies")
    elif isinstance(states, Mapping):
        states = [_named_entry(name, state) for name, state in states.items()]
    if not isinstance(states, Sequence | np.ndarray):
        raise InputError(f"expected a list or a dict of states, got {states!r:.60}")
    if not 2 <= len(states) <= MAX_STATES:
        raise InputError(f"an ensemble needs 2 to {MAX_STATES} states, got {len(states)}")
    entries = [_as_entry(state) for state in states]
    densities: dict[str, Array] = {}
    for index, entry in enumerate(entries):
        label = entry.get("name", f"s{index}")
        if isinstance(label, bool) or not isinstance(label, str | int | float):
            raise InputError(f"state {index + 1}: its name must be text; put it in quotes")
        label = str(label)
        try:
            if label in densities:
                raise InputError("its name is used twice")
            densities[label] = _density(entry, folder)
            first, size = next(iter(densities)), len(densities[label])
            if size != len(densities[first]):
                raise InputError(f"dimension {size}, but {first!r} has {len(densities[first])}")
        except InputError as error:
            raise InputError(f"state {label!r}: {error}") from None
    labels = tuple(densities)
    own_priors = [entry.get("prior") for entry in entries]
    if listed_priors is not None and any(prior is not None for prior in own_priors):
        raise InputError("give `priors` at the top or a `prior` for each state, not both")
    priors = next(given for given in (priors, listed_priors, own_priors) if given is not None)
    one = Ensemble(labels, checked_priors(priors, labels), np.array(list(densities.values())))
    return one.copies(copies)


def _is_document(mapping: Mapping[Any, Any]) -> bool:
    return any(str(key).strip().lower() == "states" for key in mapping)


def _named_entry(name: Any, state: Any) -> dict[str, Any]:
    entry = {"name": name, **_as_entry(state)}
    if str(entry["name"]) != str(name):
        raise InputError(f"state {name!r} has a second name, {entry['name']!r:.40}")
    return entry


def _as_entry(state: Any) -> dict[str, Any]:
    if isinstance(state, Mapping):
        return lower_keys(state)
    if isinstance(state, str):
        return {"label": state}
    if hasattr(state, "qubits"):
        from qsd_flower.quantum.qiskit_circuits import prepared_ket

        return {"ket": prepared_ket(state)}
    values = np.squeeze(np.asarray(state))
    return {"ket" if values.ndim == 1 else "density": values.tolist()}


def _density(entry: dict[str, Any], folder: Path) -> Array:
    unknown = sorted(entry.keys() - {"name", "prior", *FORMS})
    if unknown:
        raise InputError(f"unknown key {unknown[0]!r}; use name, prior, {', '.join(FORMS)}")
    forms = [form for form in FORMS if form in entry]
    if len(forms) != 1:
        raise InputError(f"give exactly one of {', '.join(FORMS)}, got {len(forms)}")
    if "density" in entry:
        return checked_density(decode_entries(entry["density"], axes=2))
    if "ket" in entry:
        return density_of_ket(decode_entries(entry["ket"], axes=1))
    if "label" in entry:
        return density_of_ket(_labelled_ket(entry["label"]))
    from qsd_flower.quantum.qasm import read_qasm
    from qsd_flower.quantum.qiskit_circuits import prepared_ket

    return density_of_ket(prepared_ket(read_qasm(folder / str(entry["qasm"]))))


def _labelled_ket(label: Any) -> Array:
    from qiskit.quantum_info import Statevector

    if isinstance(label, int | float):
        raise InputError('put the label in quotes, as in "01": unquoted, it is read as a number')
    if not isinstance(label, str) or not label or set(label.lower()) - set("01+-rl"):
        raise InputError(f"a label is made of 0, 1, +, -, r and l, got {label!r:.40}")
    check_qubits(len(label))
    return Statevector.from_label(label.lower()).data
