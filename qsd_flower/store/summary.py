"""What every `summary.json` says of its own format and origin."""

from functools import cache
from importlib.metadata import version

from qsd_flower import __version__

FORMAT_VERSION = 1


@cache
def versions() -> dict[str, str]:
    packages = ("flwr", "qiskit", "qiskit-aer", "numpy", "hydra-core")
    return {"qsd-flower": __version__, **{name: version(name) for name in packages}}
