"""Results as plain text, for a terminal or a log."""

from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import TYPE_CHECKING, Any

from qsd_flower.store.ownership import published

if TYPE_CHECKING:
    from qsd_flower.api.sweep import SweepResult
    from qsd_flower.store.reproduction import Reproduction
    from qsd_flower.store.results import RunResult


def columns(rows: Sequence[Sequence[Any]]) -> str:
    cells = [[number(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value % 1 else f"{value:,.0f}"
    return "–" if value is None else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def with_interval(value: float, interval: Sequence[float] | None) -> str:
    return f"{value:.4f}" + (
        f" (95% CI {interval[0]:.4f} to {interval[1]:.4f})" if interval else ""
    )


def circuit_rows(circuit: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    if not circuit:
        return []
    gates, success = circuit["two_qubit_gates"], f"{circuit['success_probability']:.4f}"
    rows = [("Circuit", f"{counted(gates, 'two-qubit gate')}, by {circuit['origin']}")]
    if "held_out" in circuit:
        held_out = with_interval(circuit["held_out"], circuit["ci95"])
        success = f"{held_out} held out, {success} in sample"
    elif "ci95" in circuit:
        success = f"{with_interval(circuit['success_probability'], circuit['ci95'])} measured"
    title = circuit.get("title", "Success")
    if title != "Success":
        success = f"{circuit['value']:.4f}" + " in sample" * ("held_out" in circuit)
    rows.append((f"Circuit's {title.lower()}", success))
    if backend := circuit.get("backend"):
        qubits = ", ".join(map(str, circuit["layout"]))
        value = circuit.get("backend_value", circuit["backend_success"])
        rows.append((f"On {backend}", f"{value:.4f} predicted, on qubits {qubits}"))
    basis = " predicted" if backend else " in sample" * ("held_out" in circuit)
    if limit := circuit.get("limit"):
        text = f"{round(limit['value'], 9):.4g}{basis}, limit {limit['most']:.4g}"
        rows.append((f"Circuit's {limit['title'].lower()}", text))
    if (rest := circuit.get("inconclusive_probability")) is not None:
        rows.append(("Circuit inconclusive", f"{rest:.4f}{basis}"))
    if plates := circuit.get("wave_plates"):
        angles = f"QWP {plates['qwp']:.2f}, HWP {plates['hwp']:.2f}"
        passed, blocked = (
            "inconclusive" if plates[port] is None else plates[port]
            for port in ("passed", "blocked")
        )
        meaning = f"passed means {passed}, blocked {blocked}"
        rows += [("As wave plates", f"{angles}: {meaning}"), ("", plates["convention"])]
    return rows


def receiver_rows(receiver: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    return [(f"{receiver['title']} limit", f"{receiver['success']:.4f}")] if receiver else []


def privacy_spent(summary: Mapping[str, Any]) -> str | None:
    if not (spent := summary.get("privacy")):
        return None
    releases = counted(summary["rounds"], "release")
    return f"ε = {spent['epsilon']:g}, δ = {spent['delta']:g} for each sample, in {releases}"


def describe_round(row: Mapping[str, Any]) -> str:
    names = {"angular_distance_mean": "angular distance", "success_probability_mean": "success"}
    if "value_mean" in row:
        names = {"angular_distance_mean": "angular distance", "value_mean": "value"}
    scores = [f"{name} {row[key]:.4f}" for key, name in names.items() if row.get(key) is not None]
    return f"round {row['round']}: " + (", ".join(scores) or f"{row['shots']:,.0f} shots")


def describe_run(result: "RunResult") -> str:
    return "\n".join([columns(run_rows(result)), *run_notes(result)])


def run_rows(result: "RunResult") -> list[tuple[str, str]]:
    rows, summary = [], result.summary
    circuit = summary.get("circuit")
    if distance := result.angular_distance:
        text = f"{with_interval(distance.mean, distance.ci95)} rad, median {distance.median:.4f}"
        rows.append(("Angular distance", text))
    if result.shot_noise_bound is not None:
        rows.append(("Shot-noise bound", f"{result.shot_noise_bound:.4f} rad"))
    text = (
        "not measured" if result.value is None else with_interval(result.value, result.value_ci95)
    )
    if result.value is not None and result.test_shots:
        text += f", measured on {result.test_shots:,} more shots per repeat"
    if result.optimal_value is not None:
        text += f", optimum {result.optimal_value:.4f}"
        text += " for the declared states" if result.test_shots else ""
    rows += [
        *_value_rows(summary, text),
        *_run_limit_rows(result),
        *receiver_rows(summary.get("receiver")),
        ("Shots", f"{result.shots:,.0f} per repeat, {counted(summary['repeats'], 'repeat')}"),
        *([("Privacy", spent)] if (spent := privacy_spent(summary)) else []),
        *(circuit_rows(circuit) if circuit and circuit["origin"] != "training" else []),
        ("Files", str(result.out)),
    ]
    return rows


def run_notes(result: "RunResult") -> list[str]:
    summary = result.summary
    notes = list(summary["notes"])
    if summary["method"] == "fedavg":
        notes.append("With the prior known, method=tomography or method=balanced comes closer.")
    return notes


def _value_rows(summary: Mapping[str, Any], headline: str) -> list[tuple[str, str]]:
    """Where labs differ, the headline says which states it is on, and the other figure follows."""
    title, is_plain = summary.get("value_title", "Success"), "objective" not in summary
    places = {"own": "on each lab's own states", "pooled": "on the pooled states"}
    first, other = ("own", "pooled") if summary.get("score_on") == "own" else ("pooled", "own")
    if not (figure := summary.get(f"{other}_success" if is_plain else f"{other}_value")):
        return [(title, headline)]
    optimum = summary[f"{other}_optimum" if is_plain else f"{other}_optimal_value"]
    text = f"{with_interval(figure['mean'], figure['ci95'])}, optimum {optimum:.4f}"
    text += f", {places[other]}"
    if (limited := summary.get(f"{other}_limited")) and (limit := summary.get("limit")):
        text += f"; {limit['title'].lower()} {limited['mean']:.4f}"
        text += " at the worst lab" * (other == "own")
    return [(title, f"{headline}, {places[first]}"), ("", text)]


def _run_limit_rows(result: "RunResult") -> list[tuple[str, str]]:
    rows = []
    if (limit := result.limit) and limit["value"] is not None:
        text = f"{with_interval(limit['value'], limit['ci95'])}, limit {limit['most']:g}"
        if result.summary["repeats"] > 1:
            text += f"; {limit['share_within']:.1%} of the repeats are within it"
        rows.append((limit["title"], text + ("" if limit["holds"] else "; above the limit")))
    if result.inconclusive_probability is not None:
        rows.append(("Inconclusive", f"{result.inconclusive_probability:.4f}"))
    return rows


def describe_sweep(result: "SweepResult") -> str:
    finished = len(set(filter(None, result.job_ids)))
    text = f"{result.computed} run, {finished - result.computed} already there"
    rows = [("Jobs", f"{text}, {len(result.failures)} failed")]
    if finished:
        rows += [
            ("Table", str(published(result.out / "results.csv"))),
            ("Report", str(published(result.out / "report.html"))),
        ]
    return columns(rows)


def comparison_rows(rows: Sequence[Mapping[str, Any]]) -> list[list[Any]]:
    """An experiment's published and measured values, under their header."""
    keys = ["case", "published", "measured", "verdict", "shot_noise_bound", "shots"]
    keys = [key for key in keys if any(row[key] is not None for row in rows)]
    table: list[list[Any]] = [[key.replace("_", " ").capitalize() for key in keys]]
    for row in rows:
        interval = None if row["ci95_low"] is None else (row["ci95_low"], row["ci95_high"])
        shown = {
            "measured": with_interval(row["measured"], interval),
            "shots": f"{row['shots']:,.0f}",
        }
        table.append([shown.get(key, row[key]) for key in keys])
    return table


def describe_reproduction(result: "Reproduction") -> str:
    parts = []
    for name, experiment in result.experiments.items():
        rows = [row for row in result.rows if row["experiment"] == name]
        heading = f"{experiment.title}: {rows[0]['quantity']}"
        parts.append(
            "\n".join([heading, columns(comparison_rows(rows)), *wrap(experiment.note, 100)])
        )
    return "\n\n".join([*parts, f"Report  {published(result.out / 'report.html')}"])
