"""A fit's or a score's stored summary as plain text."""

from collections.abc import Mapping
from typing import Any

from qsd_flower.reporting.describe import circuit_rows, with_interval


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


def missing_labs(summary: Mapping[str, Any]) -> str:
    """Why the table of labs lacks rows; empty if it is whole."""
    if summary.get("privacy"):
        return "none in a private fit"
    shown = len(summary["labs"])
    if (labs := summary.get("clients", shown)) == shown:
        return ""
    return f"{labs - shown} of {labs} labs keep their rows; a lab's own log has its row"


def fit_rows(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    rows = [
        ("Success, held out", with_interval(summary["success_probability"], summary["ci95"])),
        ("In-sample optimum", f"{summary['in_sample_optimum']:.4f} (optimistic)"),
    ]
    if detector := summary.get("detector"):
        rows[0] = (rows[0][0], f"{rows[0][1]} with a perfect detector")
        figure = f"{detector['in_sample']:.4f} in sample; the counts cannot score it"
        if detector["ci95"]:
            figure = with_interval(detector["success_probability"], detector["ci95"])
        rows.insert(1, ("With this detector", figure))
    if privacy := summary.get("privacy"):
        spent, shots = (
            f"ε = {privacy['epsilon']:g}, δ = {privacy['delta']:g}",
            summary["sample_shots"],
        )
        rows.append(("Privacy", f"{spent}, for a sample of {shots:,} shot{'s' * (shots > 1)}"))
    if note := missing_labs(summary):
        rows.append(("Table of labs", note))
    if missing := summary["missing_bases"]:
        advice = "This is the best measurement that the measured bases support"
        rows.append(
            ("Incomplete bases", f"{missing}. {advice}; more bases may allow a better one.")
        )
    if "conventions" not in summary and summary.get("table") == "projectors":
        rows.append(("Projectors", "H, V = +Z, -Z; D, A = +X, -X; R, L = +Y, -Y"))
    return rows + circuit_rows(summary.get("circuit")) + convention_rows(summary)


def convention_rows(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    """How the labs' tables were read. A convention that not all of them share names its labs."""
    by_lab = summary.get("conventions", {})
    users: dict[tuple[str, str], list[str]] = {}
    for lab, conventions in by_lab.items():
        for convention in conventions.items():
            users.setdefault(convention, []).append(lab)
    return [
        (
            topic.capitalize(),
            text if len(labs) == len(by_lab) else f"{text} ({', '.join(labs):.80})",
        )
        for (topic, text), labs in users.items()
    ]


def score_rows(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    priors = zip(summary["labels"], summary["priors"], strict=True)
    return [
        ("Success", with_interval(summary["success_probability"], summary["ci95"])),
        *(
            [("Promise", f"{summary['promise']:.4f}, {summary['verdict']}")]
            if summary.get("verdict")
            else []
        ),
        ("Priors", ", ".join(f"{label} {prior:.3g}" for label, prior in priors)),
        *convention_rows(summary),
    ]
