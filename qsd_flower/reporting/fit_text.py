"""A fit's or a score's stored summary as plain text."""

from collections.abc import Mapping
from typing import Any

from qsd_flower.reporting.describe import with_interval


def lab_rows(summary: Mapping[str, Any]) -> list[list[Any]]:
    """A fit's table of labs, under its header."""
    rows: list[list[Any]] = [
        [
            "Lab",
            "Shots",
            "Labels",
            "Alone, in sample",
            "Alone",
            "Joined",
            "Gain",
            "Against the rest",
        ]
    ]
    for lab in summary["labs"]:
        test = lab["disagreement"]
        verdict = "DISAGREES" if test["flagged"] else "no clear difference"
        verdict = (
            "nothing to compare" if test["size"] is None else f"{verdict} ({test['size']:.3f})"
        )
        keys = ("name", "shots", "labels", "alone_in_sample", "alone", "joined", "gain")
        rows.append([*(lab[key] for key in keys), verdict])
    return rows


def fit_rows(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    rows = [
        ("Success, held out", with_interval(summary["success_probability"], summary["ci95"])),
        ("In-sample optimum", f"{summary['in_sample_optimum']:.4f} (optimistic)"),
    ]
    if missing := summary["missing_bases"]:
        advice = "This is the best measurement that the measured bases support"
        rows.append(
            ("Incomplete bases", f"{missing}. {advice}; more bases may allow a better one.")
        )
    if summary.get("table") == "projectors":
        rows.append(("Projectors", "H, V = +Z, -Z; D, A = +X, -X; R, L = +Y, -Y"))
    return rows


def score_rows(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    priors = zip(summary["labels"], summary["priors"], strict=True)
    return [
        ("Success", with_interval(summary["success_probability"], summary["ci95"])),
        ("Priors", ", ".join(f"{label} {prior:.3g}" for label, prior in priors)),
    ]
