"""A setup file: the bases, projectors, wave plates and readout error of a lab's apparatus."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from qsd_flower.arrays import Array, dagger
from qsd_flower.components import convert
from qsd_flower.errors import InputError
from qsd_flower.files import lower_keys, read_document
from qsd_flower.inference.readers.cells import visible
from qsd_flower.inference.readers.parts import Part, numerals, projector
from qsd_flower.quantum.ensemble import MAX_DIMENSION, ROUNDING, decode_entries
from qsd_flower.quantum.ensemble_input import NOTES
from qsd_flower.quantum.plates import Plates

KEYS = ("bases", "projectors", "readout", "plates", "dimension", "subsystems")
MAX_ENTRIES = 1 << 25  # in all of a setup's effects, and in a design's
Side = Annotated[int, Meta(ge=2, le=MAX_DIMENSION)]
SetupSource = str | Path | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Setup:
    """`subsystems` and `readout` start at qubit 0. A path in `readout` is a calibration file."""

    bases: Mapping[str, Part] = field(default_factory=dict)
    projectors: Mapping[str, Part] = field(default_factory=dict)
    readout: tuple[Array, ...] | Path | None = None
    plates: Plates = field(default_factory=Plates)
    dimension: int | None = None
    subsystems: tuple[int, ...] = ()


def load_setup(source: SetupSource | None) -> Setup:
    """From a JSON or YAML file, or from its content."""
    if source is None:
        return Setup()
    if not isinstance(source, str | Path):
        with _within("setup"):
            return _setup(source, Path())
    path = Path(source).expanduser()
    document = read_document(path)
    with _within(str(path)):
        return _setup(document, path.parent)


def checked_confusion(matrix: Array) -> Array:
    """The readout matrix that `matrix` (m, m) is, up to rounding."""
    if matrix.imag.any() or (matrix.real < 0).any():
        raise InputError("its entries are chances, from 0 to 1")
    matrix, tolerance = matrix.real, 2 * ROUNDING * len(matrix)
    sums = matrix.sum(axis=1)
    if np.abs(sums - 1).max() > tolerance:
        is_transposed = np.abs(matrix.sum(axis=0) - 1).max() <= tolerance
        raise InputError(
            "entry [i][j] is the chance of reading j for i, so each row must sum to 1, got "
            f"{sums[np.abs(sums - 1).argmax()]:.4g}" + "; transpose the matrix" * int(is_transposed)
        )
    if np.linalg.svd(matrix, compute_uv=False)[-1] < tolerance:
        raise InputError("this readout cannot tell the levels apart")
    return matrix / sums[:, None]


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _setup(document: Any, folder: Path) -> Setup:
    if not isinstance(document, Mapping):
        raise InputError(f"expected a mapping with some of the keys {', '.join(KEYS)}")
    values = lower_keys(document)
    for key in sorted(values.keys() - {*KEYS, *NOTES}):
        raise InputError(f"unknown key {key!r:.40}; use {', '.join(KEYS)}")
    subsystems = convert(values.get("subsystems", ()), tuple[Side, ...], "subsystems")
    dimension = convert(values.get("dimension"), Side | None, "dimension")
    if subsystems and prod(subsystems) > MAX_DIMENSION:
        raise InputError(f"subsystems: the dimension may be at most {MAX_DIMENSION}")
    if subsystems and dimension not in (None, prod(subsystems)):
        raise InputError(f"dimension is {dimension}, but subsystems make {prod(subsystems)}")
    plates = values.get("plates", {})
    plates = lower_keys(plates) if isinstance(plates, Mapping) else plates
    effects = _Effects()
    bases = _named(values.get("bases", {}), "bases")
    projectors = _named(values.get("projectors", {}), "projectors")
    return Setup(
        bases={name: _basis(name, own, effects) for name, own in bases.items()},
        projectors={name: _projector(name, own, effects) for name, own in projectors.items()},
        readout=_readout(values["readout"], folder) if "readout" in values else None,
        plates=convert(plates, Plates, "plates"),
        dimension=prod(subsystems) if subsystems else dimension,
        subsystems=subsystems,
    )


def _named(entries: Any, key: str) -> dict[str, Any]:
    if not isinstance(entries, Mapping):
        raise InputError(f"{key}: expected a mapping by name, got {entries!r:.40}")
    named = {visible(str(name)): entry for name, entry in entries.items()}
    if len(named) < len(entries) or "" in named:
        raise InputError(f"{key}: a name is empty or repeated")
    return named


class _Effects:
    """Decodes effects, within `MAX_ENTRIES` in all."""

    entries = 0

    def decode(self, entries: Any) -> Array:
        """A matrix, or |v⟩⟨v| for a ket."""
        entries = np.asarray(entries) if hasattr(entries, "__array__") else entries
        matrix = decode_entries(entries, axes=min(max(_depth(entries), 1), 2))
        self.entries += len(matrix) ** 2
        if self.entries > MAX_ENTRIES:
            raise InputError(f"a setup's effects may have at most {MAX_ENTRIES:,} entries in all")
        if matrix.ndim == 1:
            return np.outer(matrix, matrix.conj())
        if np.abs(matrix - dagger(matrix)).max() > 4 * ROUNDING:
            raise InputError("an effect must be Hermitian")
        values, vectors = np.linalg.eigh((matrix + dagger(matrix)) / 2)
        if values[0] < -4 * ROUNDING * np.sqrt(len(matrix)):
            raise InputError(f"an effect has no negative eigenvalue, got {values[0]:.4g}")
        return (vectors * values.clip(0)) @ dagger(vectors)


def _depth(entries: Any) -> int:
    depth = 0
    while isinstance(entries, list | tuple | np.ndarray) and len(entries) and depth < 4:
        entries, depth = entries[0], depth + 1
    return depth


def _basis(name: str, entries: Any, effects: _Effects) -> Part:
    """S^(-1/2) E S^(-1/2) for the effects' sum S, which must be the identity up to rounding."""
    if isinstance(entries, Sequence | np.ndarray) and not isinstance(entries, str):
        entries = dict(enumerate(entries))
    decoded = {}
    for outcome, entry in _named(entries, f"basis {name!r:.40}").items():
        with _within(f"basis {name!r:.40}, outcome {outcome!r:.40}"):
            decoded[outcome] = effects.decode(entry)
    if len({len(effect) for effect in decoded.values()}) != 1:
        raise InputError(f"basis {name!r:.40}: it needs effects, all of one dimension")
    is_numbered = decoded.keys() == set(numerals(len(decoded)))
    outcomes = numerals(len(decoded)) if is_numbered else tuple(decoded)
    stack = np.array([decoded[outcome] for outcome in outcomes])
    total = stack.sum(axis=0)
    error = np.abs(total - np.eye(len(total))).max()
    if error > 4 * ROUNDING * np.sqrt(2 * len(stack)):
        raise InputError(
            f"basis {name!r:.40}: its effects must sum to the identity, and are off by {error:.3g};"
            " list every outcome, to three digits or more"
        )
    values, vectors = np.linalg.eigh(total)
    root = (vectors / np.sqrt(values.clip(ROUNDING))) @ dagger(vectors)
    return Part(name, outcomes, root @ stack @ root)


def _projector(name: str, entries: Any, effects: _Effects) -> Part:
    with _within(f"projector {name!r:.40}"):
        effect = effects.decode(entries)
        largest, tolerance = np.linalg.eigvalsh(effect)[-1], 4 * ROUNDING * np.sqrt(2 * len(effect))
        if not 0 < largest < 1 + tolerance:
            raise InputError(
                "a ket's squared norm, or a matrix's largest eigenvalue, must be above 0 and at "
                f"most 1, got {largest:.4g}"
            )
    return projector(name, effect / largest if largest > 1 - tolerance else effect)


def _readout(entries: Any, folder: Path) -> tuple[Array, ...] | Path:
    if isinstance(entries, str | Path):
        return folder / Path(entries).expanduser()
    matrices = [entries] if _depth(entries) == 2 else entries
    if _depth(matrices) != 3:
        raise InputError("readout: expected one matrix for each qubit, or a calibration file")
    checked = []
    for qubit, matrix in enumerate(matrices):
        with _within(f"readout of qubit {qubit}"):
            checked.append(checked_confusion(decode_entries(matrix, axes=2)))
    return tuple(checked)
