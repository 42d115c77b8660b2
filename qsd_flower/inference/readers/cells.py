"""The cells of a counts table, as people and spreadsheets write them."""

import re
import unicodedata
from functools import lru_cache

from qsd_flower.errors import InputError

# Zero-width joiners belong to some scripts, so they go only from a cell's ends.
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
TOTAL_WORD = re.compile(r"(?i)((grand )?(sub)?totals?|sum|summe|gesamt|Σ)\W*")
_remembered = lru_cache(maxsize=1 << 14)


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
def parse_count(text: str, what: str = "count") -> float:
    """It may be fractional, as an average is."""
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", packed(text)):
        raise InputError(
            f"{what} {text!r} may be a fraction or have a thousands separator; write digits only, "
            "or a fraction with four decimals"
        )
    if not 0 <= (count := number(text)) < float("inf"):
        raise InputError(f"a {what} is a number, 0 or more, got {text!r:.40}")
    return count


def parse_shots(text: str) -> float:
    shots = parse_count(text, "number of shots")
    if shots < 1 or shots % 1:
        raise InputError(f"a number of shots is a whole number above 0, got {text!r:.40}")
    return shots


def parse_probability(text: str) -> float:
    bare = packed(text)
    share = number(bare[:-1]) / 100 if bare.endswith("%") else number(bare)
    if not 0 <= share <= 1:
        raise InputError(f"a probability is from 0 to 1, or has a % sign, got {text!r:.40}")
    return share


def parse_angle(text: str) -> float:
    if not abs(angle := number(packed(text).replace("−", "-").removesuffix("°"))) < 1e6:
        raise InputError(f"an angle is a number, got {text!r:.40}")
    return angle


def parse_seconds(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", packed(text)):
        raise InputError(f"exposure {text!r} may have a thousands separator; write no comma")
    if not 0 < (seconds := number(text)) < 1e30:
        raise InputError(f"an exposure is a number above 0, got {text!r:.40}")
    return seconds


def number(text: str) -> float:
    """NaN for what is not a number."""
    try:
        return float(packed(text).replace(",", "."))
    except ValueError:
        return float("nan")


def packed(text: str) -> str:
    return "".join(visible(text).split())
