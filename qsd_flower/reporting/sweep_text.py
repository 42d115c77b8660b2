"""A sweep's paired differences as plain text."""

from pathlib import Path
from textwrap import wrap

from qsd_flower.reporting.describe import columns
from qsd_flower.reporting.sweep_tables import DIFFERENCES, differences_table, notes_on_shots
from qsd_flower.store.comparison import compare
from qsd_flower.store.ownership import published
from qsd_flower.store.sweep_index import SweepIndex

MOST_LINES = 24


def describe_comparison(folder: Path) -> str:
    """Empty, unless methods were swept."""
    index = SweepIndex.read(folder)
    if "method" not in index.keys or not (differences := compare(index, index.rows())):
        return ""
    header, *pairs = differences_table(differences, index.keys)
    lines = [DIFFERENCES, columns([header, *pairs[:MOST_LINES]])]
    if len(pairs) > MOST_LINES:
        lines.append(f"All {len(pairs):,} are in {published(folder / 'comparison.csv')}.")
    lines += [line for note in notes_on_shots(differences, index) for line in wrap(note, 100)]
    return "\n".join(lines)
