"""Federated quantum state discrimination on Flower and Qiskit Aer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qsd_flower.errors import FederationError, InputError, QsdError, Waiting

__version__ = "0.2.0"

if TYPE_CHECKING:
    from qsd_flower.api.bench import ask, tell
    from qsd_flower.api.classify import classify
    from qsd_flower.api.compile import compile
    from qsd_flower.api.fit import fit
    from qsd_flower.api.reproduce import reproduce
    from qsd_flower.api.run import run
    from qsd_flower.api.score import score
    from qsd_flower.api.solve import solve
    from qsd_flower.api.sweep import sweep
    from qsd_flower.reporting.notebook import load_run
    from qsd_flower.reporting.report import report

__all__ = [
    "FederationError",
    "InputError",
    "QsdError",
    "Waiting",
    "ask",
    "classify",
    "compile",
    "fit",
    "load_run",
    "report",
    "reproduce",
    "run",
    "score",
    "solve",
    "sweep",
    "tell",
]

_MODULES = {
    **{
        name: f"api.{name}"
        for name in ("classify", "compile", "fit", "reproduce", "run", "score", "solve", "sweep")
    },
    "ask": "api.bench",
    "tell": "api.bench",
    "load_run": "reporting.notebook",
    "report": "reporting.report",
}


def __getattr__(name: str) -> Any:
    """Each function is imported on first use, so that importing the package costs nothing."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"qsd_flower.{_MODULES[name]}"), name)
