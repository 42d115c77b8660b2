"""`device=files` from Python: ask what to measure, and tell what was counted."""

from pathlib import Path
from typing import Any

import numpy as np

from qsd_flower.api.run import run_with
from qsd_flower.config.overrides import gather
from qsd_flower.config.settings import resolve
from qsd_flower.devices.exchange import Question
from qsd_flower.errors import BadAnswer, InputError, Waiting
from qsd_flower.files import encode_table, write_text


def ask(
    *overrides: str,
    out: str | Path,
    config: str | Path | None = None,
    config_dir: str | Path | None = None,
    **settings: Any,
) -> list[Question]:
    """Take the run in `out` as far as its answers go, and return the open requests.

    The settings are those of `run`. Once there are no requests, `load_run(out)` has the result.
    """
    values = gather(overrides, settings | {"device": "files", "out": Path(out)}, config=config)
    try:
        run_with(resolve(values, config_dir))
    except BadAnswer:
        raise
    except Waiting as waiting:
        return waiting.questions
    return []


def tell(question: Question, counts: Any) -> None:
    """Store an answer: {setting: Qiskit's counts}, or a DataFrame or file like NAME.counts.csv."""
    table, path = question.counts_in(counts), question.path("counts.csv")
    if path.exists():
        raise InputError(f"{path} is there already; an answer is never overwritten")
    bits = len(question.circuit.measured)
    rows = [
        {"setting": question.settings[place], "outcome": f"{outcome:0{bits}b}", "count": count}
        for (place, outcome), count in np.ndenumerate(table)
        if count
    ]
    write_text(path, encode_table(rows).decode())
