"""The labs of a fit or a score, as the caller gives them: counts, setups and calibrations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from qsd_flower.errors import InputError
from qsd_flower.inference.plan import MAX_LABS
from qsd_flower.inference.readers.labs import load_table
from qsd_flower.inference.readers.objects import is_named_result
from qsd_flower.inference.readers.setups import SetupSource, load_setup
from qsd_flower.inference.readers.tally import Table

if TYPE_CHECKING:
    from pandas import DataFrame
    from qiskit.primitives import PrimitiveResult
    from qiskit.result import Result

Lab: TypeAlias = Union[str, Path, Mapping[Any, Any], "DataFrame", "Result", "PrimitiveResult"]
Setups = SetupSource | Sequence[SetupSource | None] | None
Calibrations = str | Path | Sequence[str | Path | None] | None


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    counts: Lab
    setup: SetupSource | None
    calibration: str | Path | None


def each_lab(labs: Sequence[Any], setup: Setups, calibration: Calibrations) -> list[Source]:
    """The labs, whether they were given one by one or in lists."""
    given = [lab for own in labs for lab in (own if _is_list(own) else [own])]
    if len(given) > MAX_LABS:
        raise InputError(f"there may be at most {MAX_LABS:,} labs, got {len(given):,}")
    paths = [Path(lab).expanduser().resolve() for lab in given if isinstance(lab, str | Path)]
    if len(set(paths)) < len(paths):
        raise InputError("a file is given twice; its shots would count as new ones")
    names = [path.stem for path in paths]
    if len(paths) < len(given):
        names = [f"lab-{lab}" for lab in range(len(given))]
    elif len(set(names)) < len(names):
        names = list(map(str, given))
    setups = _for_each(setup, len(given), "setup")
    return list(
        map(Source, names, given, setups, _for_each(calibration, len(given), "calibration"))
    )


def load_tables(sources: Sequence[Source]) -> dict[str, Table]:
    """By the labs' names. A setup that labs share is read once."""
    shared = {id(source.setup): source.setup for source in sources}
    setups = {key: load_setup(setup) for key, setup in shared.items()}
    return {
        source.name: load_table(source.counts, setups[id(source.setup)], source.calibration)
        for source in sources
    }


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and not is_named_result(value)


def _for_each(value: Any, labs: int, key: str) -> list[Any]:
    if not _is_list(value):
        return [value] * labs
    if len(value) != labs:
        raise InputError(f"{key}: give one for all labs or one for each ({labs}), got {len(value)}")
    return list(value)
