"""Federated quantum state discrimination on Flower and Qiskit Aer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qsd_flower.errors import FederationError, InputError, QsdError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from qsd_flower.experiments.fitting import fit
    from qsd_flower.experiments.report import report
    from qsd_flower.experiments.reproduction import reproduce
    from qsd_flower.experiments.results import load_run
    from qsd_flower.experiments.running import run
    from qsd_flower.experiments.scoring import score
    from qsd_flower.experiments.solving import solve
    from qsd_flower.experiments.sweeping import sweep

__all__ = [
    "FederationError",
    "InputError",
    "QsdError",
    "fit",
    "load_run",
    "report",
    "reproduce",
    "run",
    "score",
    "solve",
    "sweep",
]

_MODULES = {
    "fit": "fitting",
    "load_run": "results",
    "report": "report",
    "reproduce": "reproduction",
    "run": "running",
    "score": "scoring",
    "solve": "solving",
    "sweep": "sweeping",
}


def __getattr__(name: str) -> Any:
    """Each function is imported on first use, so that importing the package costs nothing."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"qsd_flower.experiments.{_MODULES[name]}"), name)
