"""What the names in a table mean, under a lab's setup."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache
from math import prod

import numpy as np

from qsd_flower.errors import InputError
from qsd_flower.inference.readers.cells import packed, visible
from qsd_flower.inference.readers.numerals import Mark, numeral_mark
from qsd_flower.inference.readers.parts import (
    LETTER_PARTS,
    PAULI_PARTS,
    Part,
    Setting,
    levels,
    numerals,
    projector,
    setting_name,
    unmeasured,
)
from qsd_flower.inference.readers.setups import Setup
from qsd_flower.quantum.ensemble import MAX_DIMENSION

MAX_PARTS = MAX_DIMENSION.bit_length() - 1
SEPARATORS = re.compile(r"[\s⊗*,;:|/_-]+")
# A lone Z has as many levels as the rest of its table shows.
OPEN_Z = Part("Z", numerals(MAX_DIMENSION), levels(MAX_DIMENSION).effects)
Angles = tuple[float | None, float | None]  # HWP and QWP, in radians


class Notation:
    """Equal cells give the very same `Mark`. `letters` are those that the table has used."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.letters = set[str]()
        self._projectors = LETTER_PARTS | dict(setup.projectors)
        self._behind_plates: dict[bytes, Part] = {}
        self.basis = lru_cache(1 << 14)(self._basis)
        self.outcome = lru_cache(1 << 17)(self._outcome)
        self.projector = lru_cache(1 << 17)(self._projector)
        self.plates = lru_cache(1 << 17)(self._plates)
        self._single = cache(Mark.plain)

    def _basis(self, text: str) -> Setting:
        named = self.setup.bases
        names = _split(text, {*"IXYZ", *named})
        if names is None:
            rule = "a basis is made of X, Y and Z"
            raise InputError(f"{rule}, got {text!r:.40}; {_declared(named, 'bases', 'I')}")
        parts = []
        for name, side in zip(names, self._sides(len(names)), strict=True):
            if name in named or name in "XY":
                parts.append(named.get(name) or PAULI_PARTS[name])
            elif name == "I":
                parts.append(unmeasured(side))
            else:
                parts.append(levels(side) if self.setup.dimension or len(names) > 1 else OPEN_Z)
        return _checked(tuple(parts), text)

    def _sides(self, parts: int) -> Sequence[int]:
        """The dimensions that Z and I have in a basis of so many parts."""
        if len(self.setup.subsystems) == parts:
            return self.setup.subsystems[::-1]
        return [max(round((self.setup.dimension or 2) ** (1 / parts)), 2)] * parts

    def _outcome(self, basis: str, text: str) -> Mark:
        """Spreadsheets may guard text with ' or ="…"."""
        setting = self.basis(basis)
        bare = visible(text).lstrip("'=\"").rstrip("'\"")
        if all(part.is_numbered for part in setting) and (
            mark := numeral_mark(setting, packed(bare))
        ):
            return mark
        if mark := self._named_outcome(setting, bare):
            return mark
        raise InputError(f"{outcome_rule(setting)}, got {text!r:.40}")

    def _named_outcome(self, setting: Setting, text: str) -> Mark | None:
        setting = (PAULI_PARTS["Z"],) if setting == (OPEN_Z,) else setting
        measured = [part for part in setting if len(part.outcomes) > 1]
        known = {name for part in measured for name in part.outcomes}
        if len(measured) == 1 and re.fullmatch(r"[0-9]{1,9}([.,]0+)?", text) and text not in known:
            number = int(re.split("[.,]", text)[0])  # a spreadsheet's 1 for the name 01
            alike = [name for name in known if name.isdecimal() and int(name) == number]
            text = alike[0] if len(alike) == 1 else text
        names = _split(text, known | self._projectors.keys(), len(measured))
        if names is None:
            return None
        index = 0
        for part, name in zip(measured, names, strict=True):
            place = part.outcomes.index(name) if name in part.outcomes else self._place(part, name)
            if place is None:
                return None
            index = index * len(part.outcomes) + place
        return Mark.plain(setting, text, index)

    def _place(self, part: Part, name: str) -> int | None:
        """The outcome of `part` whose effect is the projector `name`."""
        own = self._projectors.get(name)
        if own is None or own.side != part.side:
            return None
        self.letters.add(name)
        distances = np.abs(part.effects - own.effects).max(axis=(1, 2))
        return int(distances.argmin()) if distances.min() < 0.01 else None

    def _projector(self, text: str) -> Mark:
        names = _split(text, self._projectors)
        if names is None:
            rule = "a projector is made of H, V, D, A, R and L"
            others = _declared(self.setup.projectors, "projectors")
            raise InputError(f"{rule}, got {text!r:.40}; {others}")
        self.letters.update(names)
        return self._single(_checked(tuple(self._projectors[name] for name in names), text))

    def _plates(self, angles: tuple[Angles, ...]) -> Mark:
        """`angles` start at qubit 0. Those that pass the same state are one projector."""
        parts = []
        for hwp, qwp in reversed(angles):
            ket = self.setup.plates.ket(hwp=hwp, qwp=qwp)
            effect = np.outer(ket, ket.conj())
            name = ",".join(f"{np.degrees(a):g}°" for a in (hwp, qwp) if a is not None)
            key = (effect.round(9) + 0.0).tobytes()
            parts.append(self._behind_plates.setdefault(key, projector(f"({name})", effect)))
        return self._single(_checked(tuple(parts), f"{len(parts)} pairs of plates"))

    def describe_letters(self) -> str:
        pairs = {"HV": "|0>, |1>", "DA": "|0> +/- |1>", "RL": "|0> +/- i|1>"}
        own = self.setup.projectors
        texts = []
        for pair, states in pairs.items():
            kept = [letter for letter in pair if letter not in own]
            if self.letters & set(kept):
                rest = "".join(f", but {name} as in the setup" for name in pair if name in own)
                texts.append(f"{', '.join(pair)} = {states}{rest}")
        if declared := sorted(self.letters & own.keys()):
            texts.append(f"{', '.join(declared):.60} as in the setup")
        return "; ".join(texts)


def outcome_rule(setting: Setting) -> str:
    name = setting_name(setting)
    if setting == (OPEN_Z,):
        return f"an outcome of Z is H, V or a level below {MAX_DIMENSION} with no leading zero"
    if all(part.name in "IXYZ" and part.side == 2 for part in setting):
        return (
            f"an outcome of {name} is a bit string of length {len(setting)}, an integer below "
            f"{2 ** len(setting)} or its eigenstates' letters (qudits need a setup's subsystems)"
        )
    choices = " then one of ".join(f"{', '.join(part.outcomes):.60}" for part in setting)
    return f"an outcome of {name} is one of {choices}"


def _declared(named: Mapping[str, Part], key: str, *others: str) -> str:
    also = "".join(f"{name} and " for name in others)
    if named:
        return f"there are also {also}the setup's {', '.join(named):.80}"
    return f"there are also {also}the {key} of a setup file"


def _checked(setting: Setting, text: str) -> Setting:
    if prod(part.side for part in setting) > MAX_DIMENSION:
        limit = f"{MAX_PARTS} qubits, or a dimension of {MAX_DIMENSION}"
        raise InputError(f"there may be at most {limit}, got {text!r:.40}")
    return setting


def _split(text: str, names: Collection[str], parts: int | None = None) -> list[str] | None:
    """`text` as a sequence of `names`, with or without separators. Case counts only if it must."""
    text = visible(text)[:200]
    folded: dict[str, list[str]] = {}
    for name in names:
        folded.setdefault(name.lower(), []).append(name)

    def spelled(piece: str) -> list[str]:
        return [piece] if piece in names else folded.get(piece.lower(), [])

    @cache
    def ways(start: int) -> list[tuple[str, ...]]:
        """Two of each length are enough to show an ambiguity."""
        if start == len(text):
            return [()]
        found = [
            (name, *rest)
            for end in range(start + 1, len(text) + 1)
            for name in spelled(text[start:end])
            for rest in ways(end)
        ]
        if not found and start and (gap := SEPARATORS.match(text, start)):
            return ways(gap.end())
        by_length: dict[int, list[tuple[str, ...]]] = {}
        for way in found:
            by_length.setdefault(len(way), []).append(way)
        return [way for own in by_length.values() for way in own[:2]]

    if parts in (None, 1) and len(whole := spelled(text)) == 1:
        return whole
    found = [way for way in ways(0) if way and parts in (None, len(way))]
    if len(found) > 1:
        one, other = (" ".join(way) for way in found[:2])
        raise InputError(f"{text!r:.40} may be {one!r:.40} or {other!r:.40}; use spaces")
    return list(found[0]) if found else None
