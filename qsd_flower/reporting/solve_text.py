"""A solution as plain text."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qsd_flower.api.solve import Solution


def solution_rows(solution: "Solution") -> list[tuple[str, str]]:
    merit, side = solution.merit, "lower" if solution.objective.is_minimised else "upper"
    value, bound = (round(figure, 8) + 0.0 for figure in (solution.value, solution.bound))
    gap = abs(solution.bound - solution.value)
    rows = [
        (f"Optimal {merit.title.lower()}", f"{value:.8f}"),
        (f"Certified {side} bound", f"{bound:.8f} (gap {gap:.0e})"),
    ]
    if limit := merit.limit:
        rows.append((limit.title, f"{limit.value:.8f}, limit {limit.most:g}"))
    if merit.inconclusive is not None:
        rows.append(("Inconclusive", f"{max(0.0, merit.inconclusive):.8f}"))
    if solution.pretty_good_success is not None:
        rows.append(("Pretty-good measurement", f"{solution.pretty_good_success:.8f}"))
    if receiver := solution.receiver:
        rows.append((f"{receiver.title} limit", f"{receiver.success:.8f}"))
    return rows
