"""A fit's or a score's stored summary as plain text."""

from collections.abc import Mapping
from typing import Any

from qsd_flower.reporting.describe import circuit_rows, with_interval

LAB_COLUMNS = {
    "name": "Lab",
    "shots": "Shots",
    "labels": "Labels",
    "alone_in_sample": "Alone, in sample",
    "alone": "Alone",
    "joined": "Joined",
    "gain": "Gain",
    "personal": "Personal",
    "personal_gain": "Its gain",
}


def lab_rows(summary: Mapping[str, Any]) -> list[list[Any]]:
    """A fit's table of labs, under its header."""
    # A summary from before labs had their own measurements lacks those columns.
    keys = [key for key in LAB_COLUMNS if all(key in lab for lab in summary["labs"])]
    rows: list[list[Any]] = [[*(LAB_COLUMNS[key] for key in keys), "Against the rest"]]
    for lab in summary["labs"]:
        test = lab["disagreement"]
        verdict = "DISAGREES" if test["flagged"] else "no clear difference"
        verdict = (
            "nothing to compare" if test["size"] is None else f"{verdict} ({test['size']:.3f})"
        )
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


def _personal_rows(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    rows = []
    if (folders := summary.get("personal")) and summary["clients"] > 1:
        shown = ", ".join(list(folders.values())[:3]) + ", …" * (len(folders) > 3)
        rows.append(("Personal measurements", shown))
    left_out = [lab for lab in summary["labs"] if lab.get("no_personal")]
    rows += [(f"None for {lab['name']:.40}", lab["no_personal"]) for lab in left_out[:5]]
    if len(left_out) > 5:
        rows.append((f"None for {len(left_out) - 5} more", "summary.json has the reasons"))
    return rows


def _value_text(figures: Mapping[str, Any]) -> str:
    if "value" in figures:
        return with_interval(figures["value"], figures["value_ci95"])
    return with_interval(figures["success_probability"], figures["ci95"])


def _answer_rows(figures: Mapping[str, Any], suffix: str = "") -> list[tuple[str, str]]:
    """The limit, and the answers that are inconclusive or rare."""
    rows = []
    if limit := figures.get("limit"):
        state = {True: "holds", False: "is EXCEEDED", None: "is neither confirmed nor refuted"}[
            limit["holds"]
        ]
        text = with_interval(limit["value"], limit["ci95"])
        rows.append((limit["title"] + suffix, f"{text}; the limit of {limit['most']:g} {state}"))
    if "inconclusive_probability" in figures:
        rows.append((f"Inconclusive{suffix}", f"{figures['inconclusive_probability']:.4f}"))
    if rare := figures.get("rare_answers"):
        advice = "too rarely for these counts to show a confidence; try objective=error_limit"
        rows.append((f"Rare answers{suffix}", f"{', '.join(rare):.80}: given {advice}"))
    return rows


def _objective_rows(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The objective, and which label has which part in it."""
    if not (spec := summary.get("objective")):
        return []
    labels, text = summary["labels"], spec["name"]
    if summary.get("limit", {}).get("title") == "False alarms":
        text += f", with the background {labels[0]} and the signal {labels[1]}"
    elif any(isinstance(value, list) for value in spec.values()):
        text += f", with the labels in the order {', '.join(labels):.200}"
    return [("Objective", text)]


def fit_rows(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    detector, title = summary.get("detector"), summary.get("value_title", "Success")
    value = _value_text(summary) + " with a perfect detector" * bool(detector)
    rows = [*_objective_rows(summary), (f"{title}, held out", value)]
    rows += _answer_rows(summary, ", held out")
    if detector:
        figure = f"{detector['in_sample']:.4f} in sample; the counts cannot score it"
        rows.append(("With this detector", _value_text(detector) if detector["ci95"] else figure))
        rows += _answer_rows(detector, " with it")
    rows.append(("In-sample optimum", f"{summary['in_sample_optimum']:.4f} (optimistic)"))
    if "limit" in summary and summary["solved_limit"] < summary["limit"]["most"]:
        rows.append(("Solved for", f"a limit of {summary['solved_limit']:.3g}, to allow for noise"))
    if needed := summary.get("shots_needed"):
        more = float(f"{needed - summary['shots']:.2g}")
        advice = f"about {more:,.0f} more shots would bring it to half the limit"
        rows.append(
            ("Too few counts", f"their noise alone exceeds the limit, which costs much; {advice}")
        )
    if privacy := summary.get("privacy"):
        spent, shots = (
            f"ε = {privacy['epsilon']:g}, δ = {privacy['delta']:g}",
            summary["sample_shots"],
        )
        rows.append(("Privacy", f"{spent}, for a sample of {shots:,} shot{'s' * (shots > 1)}"))
    if note := missing_labs(summary):
        rows.append(("Table of labs", note))
    rows += _personal_rows(summary)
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
        *_objective_rows(summary),
        (summary.get("value_title", "Success"), _value_text(summary)),
        *_answer_rows(summary),
        *(
            [("Promise", f"{summary['promise']:.4f}, {summary['verdict']}")]
            if summary.get("verdict")
            else []
        ),
        ("Priors", ", ".join(f"{label} {prior:.3g}" for label, prior in priors)),
        *convention_rows(summary),
    ]
