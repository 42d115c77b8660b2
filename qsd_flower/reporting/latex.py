"""Tables for a paper, in booktabs' style. All text is escaped."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qsd_flower.reporting.describe import number
from qsd_flower.store.ownership import publish

ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # which would be options of the line break before
    | {sign: f"${sign}$" for sign in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"σ": r"$\sigma$", "ε": r"$\varepsilon$", "δ": r"$\delta$", "–": "--", "…": r"\ldots{}"}
    | dict.fromkeys("\r\n", " ")
)


def write_latex(path: Path, tables: Mapping[str, Sequence[Sequence[Any]]]) -> Path:
    """One `tabular` for each of `tables`, under its key as a comment."""
    parts = ["% Needs \\usepackage{booktabs}."]
    for comment, table in tables.items():
        header, *body = (" & ".join(map(_cell, row)) + r" \\" for row in table)
        begin = rf"\begin{{tabular}}{{{'l' * len(table[0])}}}"
        lines = [begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
        parts.append("\n".join([f"% {comment}", *lines]))
    return publish(path, ("\n\n".join(parts) + "\n").encode())


def _cell(value: Any) -> str:
    return number(value).translate(ESCAPES).replace("-0.", "$-$0.")
