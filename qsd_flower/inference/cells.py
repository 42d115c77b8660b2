"""The cells of a counts table, as people and spreadsheets write them."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from qsd_flower.errors import InputError
from qsd_flower.inference.plan import MAX_QUBITS
from qsd_flower.quantum.designs import pauli_bases, projector_rows

# Zero-width joiners belong to some scripts, so they go only from a cell's ends.
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_remembered = lru_cache(maxsize=1 << 14)


class Place(NamedTuple):
    """A row of `pauli_bases(qubits)`."""

    qubits: int
    row: int


def visible(text: str) -> str:
    """The text as it is seen."""
    return _INVISIBLE.sub("", text).replace("\xa0", " ").strip().strip("\u200c\u200d").strip()


@_remembered
def parse_label(text: str) -> str:
    label = unicodedata.normalize("NFC", visible(text))
    if not label.strip("\"'“”„″〃"):
        raise InputError("the label is empty or a ditto mark; write it in every row")
    if re.search(r"[\x00-\x1f]", label):
        raise InputError(f"the label {label!r:.40} holds a control character")
    return label


@_remembered
def parse_outcome(basis_text: str, text: str) -> Place:
    """Spreadsheets drop leading zeros, add ".0" or an exponent, or guard text with ' or ="…"."""
    basis = _letters(basis_text, "XYZ", "a basis is made of X, Y and Z")
    qubits, outcome = len(basis), _packed(text).lower().lstrip("'=\"").rstrip("'\"")
    if re.fullmatch("0x[0-9a-f]+|0b[01]+", outcome):
        outcome = f"{int(outcome, 0):b}"
    elif re.fullmatch(r"[01](\.[01]+)?e\+0?\d", outcome):
        outcome = f"{float(outcome):f}"
    bits = re.fullmatch("([01]+)(?:[.,]0+)?", outcome)
    if not bits or len(bits[1]) > qubits:
        raise InputError(f"an outcome is a bit string of length {qubits}, got {text!r:.40}")
    return Place(qubits, pauli_bases(qubits).settings.index(basis) * 2**qubits + int(bits[1], 2))


@_remembered
def parse_projector(text: str) -> Place:
    name = _letters(text, "HVDARL", "a projector is made of H, V, D, A, R and L")
    return Place(len(name), projector_rows(len(name))[name])


@_remembered
def parse_count(text: str) -> int:
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", _packed(text)):
        raise InputError(
            f"count {text!r} may be a fraction or have a thousands separator; write digits only"
        )
    count = number(text)
    if not (count >= 0 and count.is_integer()):
        raise InputError(f"a count is a whole number, 0 or more, got {text!r:.40}")
    return int(count)


def parse_seconds(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", _packed(text)):
        raise InputError(f"exposure {text!r} may have a thousands separator; write no comma")
    if not 0 < (seconds := number(text)) < 1e30:
        raise InputError(f"an exposure is a number above 0, got {text!r:.40}")
    return seconds


def number(text: str) -> float:
    """NaN for what is not a number."""
    try:
        return float(_packed(text).replace(",", "."))
    except ValueError:
        return float("nan")


def _packed(text: str) -> str:
    return "".join(visible(text).split())


def _letters(text: str, alphabet: str, rule: str) -> str:
    letters = _packed(text).upper()
    if not letters or letters.strip(alphabet):
        raise InputError(f"{rule}, got {text!r:.40}")
    if len(letters) > MAX_QUBITS:
        raise InputError(f"there may be at most {MAX_QUBITS} qubits, got {text!r:.40}")
    return letters
