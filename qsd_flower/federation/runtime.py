"""What a runtime is: a way to carry messages between the one ServerApp and the one ClientApp."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

from qsd_flower.components import Component
from qsd_flower.devices.device import Device
from qsd_flower.errors import FederationError, InputError
from qsd_flower.federation.order import (
    Collect,
    Collected,
    Emit,
    Event,
    Failure,
    Notice,
    Order,
    Patience,
    Train,
)
from qsd_flower.inference.aim import Aim
from qsd_flower.inference.assessment import Priors, plain_priors
from qsd_flower.inference.release import PrivateFit
from qsd_flower.privacy.settings import Privacy
from qsd_flower.simulation.evaluator import Scores, Trained

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabFiles:
    """The fields are keys of a lab's node.toml."""

    counts: Path
    setup: Path | None = None
    calibration: Path | None = None


@dataclass(frozen=True)
class Labs:
    """For labs that the runtime starts: their counts `files`, or their `devices` in memory.

    They keep real shots under `state`, and put requests for a bench into `exchange`.
    """

    files: Sequence[LabFiles] = ()
    devices: Sequence[Device] | None = None
    state: Path | None = None
    exchange: Path | None = None

    def node_config(self, client: int) -> dict[str, Any]:
        files = asdict(self.files[client]) if self.files else {}
        files |= {"state": self.state, "exchange": self.exchange}
        paths = {key: str(path.expanduser().resolve()) for key, path in files.items() if path}
        return {"partition-id": client, "trust_server": True, **paths}


class Runtime(Component):
    shares_memory: ClassVar[bool] = False

    @abstractmethod
    def carry(self, order: Order, labs: Labs, emit: Emit) -> None:
        """Have the ServerApp carry out `order`, and pass its events to `emit`."""

    def patience(self) -> Patience:
        return Patience()

    def train(self, order: Train, labs: Labs, on_round: Callable[[Scores], None]) -> Trained:
        result = self._execute(order, labs, on_round)
        assert isinstance(result, Trained)
        return result

    def collect(
        self,
        *,
        files: Sequence[LabFiles],
        names: list[str],
        seed: int,
        priors: Priors,
        privacy: Privacy,
        terms: PrivateFit | None,
        aim: Aim,
    ) -> Collected:
        """The sums of the labs' counts: of `files`, or of those that the labs name."""
        plain, sends_back = plain_priors(priors), not files and not terms
        order = Collect(names, seed, self.patience(), plain, privacy, terms, sends_back, aim)
        result = self._execute(order, Labs(files), lambda _: None)
        assert isinstance(result, Collected)
        return result

    def _execute(
        self, order: Order, labs: Labs, on_round: Callable[[Scores], None]
    ) -> Trained | Collected:
        if labs.devices and not self.shares_memory:
            raise InputError("devices given as Python objects need runtime=inprocess")
        last: list[Trained | Collected | Failure] = []

        def sort(event: Event) -> None:
            if isinstance(event, Scores):
                on_round(event)
            elif isinstance(event, Notice):
                log.warning(event.text)
            else:
                last.append(event)

        self.carry(order, labs, sort)
        if isinstance(last[0], Failure):
            raise (InputError if last[0].is_input else FederationError)(last[0].text)
        return last[0]
