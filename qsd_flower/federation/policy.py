"""What one lab allows: its `node.toml`, which wins over whatever the server asks."""

import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from qsd_flower.components import (
    CONF,
    Count,
    Probability,
    Settings,
    Spec,
    build,
    choose,
    shipped_path,
)
from qsd_flower.devices.device import Device
from qsd_flower.devices.journal import Journal
from qsd_flower.errors import InputError, Refusal
from qsd_flower.federation.limits import lab_memory
from qsd_flower.files import read_document
from qsd_flower.inference.release import SampleShots
from qsd_flower.learning.protocol import Protocol
from qsd_flower.privacy.ledger import Ledger
from qsd_flower.privacy.member import Terms
from qsd_flower.privacy.noise import Spent
from qsd_flower.quantum.ensemble import Ensemble
from qsd_flower.quantum.ensemble_input import read_ensemble
from qsd_flower.simulation.dataset import IMBALANCED
from qsd_flower.simulation.world import Concentration, Population, Preparation, Seed, Sigma

SHOTS_PER_SAMPLE = 150  # what the default job can take: 3 shots in each of 50 repeats
DEFAULT_MEMORY_MB = 2000
NO_JOURNAL = Journal()
LEDGER = "ledger.jsonl"


class OwnProblem(Settings):
    file: str


class LabPolicy(Settings, kw_only=True):
    """`trust_server` is for labs that the person who starts the run has started too.

    Real shots are kept under `state`. A lab that `waits` stays in a round until its bench answers.
    One that `is_hosted` runs in the caller's own process or simulation, and keeps no secret.
    """

    partition_id: Annotated[int, Meta(ge=0)]
    counts: str | None = None
    setup: str | None = None
    calibration: str | None = None
    sample_shots: SampleShots = 1
    device: Spec = {}  # noqa: RUF012 (msgspec copies it)
    samples: Count | None = None
    shots: Annotated[int, Meta(ge=1)] | None = None
    memory_mb: Count | None = None
    sigma: Sigma | None = None
    class_ratio: Probability | None = None
    dirichlet: Concentration | None = None
    seed: Seed | None = None
    noise: Spec = {}  # noqa: RUF012
    problem: OwnProblem | None = None
    components: list[str] | str = ""
    mods: list[str] | str = ""
    state: str | None = None
    exchange: str = "exchange"
    waits: bool = True
    trust_server: bool = False
    is_hosted: bool = False
    share_replies: bool | None = None
    min_labs: Count | None = None
    colluders: Annotated[int, Meta(ge=0)] = 0
    peers: list[str] | str = ""
    mask_key: str = "mask.key"
    epsilon: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    delta: Annotated[float, Meta(ge=0, le=1)] = 1e-5

    def __post_init__(self) -> None:
        for peer in self.pinned:
            if not re.fullmatch("[0-9a-f]{32}", peer):
                raise InputError(
                    f"peers: a fingerprint has 32 hexadecimal digits, got {peer!r:.80}"
                )

    @property
    def pinned(self) -> set[str]:
        return {peer.strip().lower() for peer in as_list(self.peers)}

    def shares(self, *, is_simulated: bool) -> bool:
        """Whether the server may see this lab's own reply. It made up a simulated lab's data."""
        if self.share_replies is None:
            return (self.trust_server or is_simulated) and (self.min_labs or 1) == 1
        return self.share_replies

    def require_sharing(self, what: str, *, is_simulated: bool) -> None:
        if not self.shares(is_simulated=is_simulated):
            raise Refusal(
                f"the server would see {what}, and this lab's node.toml has no share_replies = true"
            )

    def terms(self, *, is_simulated: bool) -> Terms:
        fewest = self.min_labs or (1 if self.shares(is_simulated=is_simulated) else 2)
        return Terms(fewest + self.colluders, self.colluders)

    def ledger(self) -> Ledger | None:
        budget = None if self.epsilon is None else Spent(self.epsilon, self.delta)
        if budget and not self.state:
            raise Refusal("this lab's epsilon needs a folder for its ledger, as in state = 'state'")
        return Ledger(Path(self.state, LEDGER), budget) if self.state else None

    @property
    def has_own_data(self) -> bool:
        own = (self.samples, self.sigma, self.class_ratio, self.dirichlet, self.seed, self.problem)
        return bool(self.noise) or any(value is not None for value in own)

    @property
    def takes_faults(self) -> bool:
        return not (self.has_own_data or self.device)

    @property
    def most_shots(self) -> float:
        """In one run, over all its rounds and repeats."""
        return self.shots or SHOTS_PER_SAMPLE * (self.samples or float("inf"))

    def own_samples(self, protocol: Protocol) -> int:
        asked = int(protocol.samples_of_labs[self.partition_id])
        return min(asked, self.samples or asked)

    def admit(self, protocol: Protocol) -> None:
        """Refuse a run that asks too much. Nothing that it names has been imported yet."""
        if self.partition_id >= protocol.clients:
            raise Refusal(
                f"this is lab {self.partition_id}, and the run has {protocol.clients} clients"
            )
        self.allow(protocol.method.get("_target_"))
        self.allow(protocol.objective.get("_target_"))
        shots = self.own_samples(protocol) * protocol.repeats
        shots *= protocol.learner.most_shots(protocol.task)
        if shots > self.most_shots:
            raise Refusal(
                f"the run may take {shots:,} shots, and this lab's node.toml allows "
                f"{self.most_shots:,}; lower repeats or method.shots"
            )
        self._check_memory(protocol, exact_ratio=self.class_ratio is not None)

    def make_device(self, protocol: Protocol) -> Device:
        """The lab's own, or the server's with the lab's settings."""
        spec = self.device
        if "name" in spec and "_target_" not in spec:
            shipped = {path.stem: path for path in sorted((CONF / "device").glob("*.yaml"))}
            spec = read_document(choose(shipped, str(spec["name"]).lower(), "device")) | spec
        elif "_target_" not in spec:
            self.allow(protocol.device.get("_target_"))
            spec = protocol.device | spec
        return build(spec, Device, "device")

    def own_states(self, protocol: Protocol) -> Ensemble | None:
        if not self.problem:
            return None
        own = read_ensemble(Path(self.problem.file))
        if (own.labels, own.dimension) != (protocol.labels, protocol.dimension):
            raise InputError(
                f"{self.problem.file}: needs the run's dimension and {protocol.labels}"
            )
        return own

    def population(
        self, protocol: Protocol, told: Population | None, journal: Journal = NO_JOURNAL
    ) -> Population:
        """A lab that was `told` none draws every class alike, from its own entropy."""
        drawn = told or Population(journal.seed(), [1 / protocol.classes] * protocol.classes)
        changes: Spec = {} if self.takes_faults else {"faults": None}
        if own := self.own_states(protocol):
            changes["priors"] = own.priors.tolist()
        if self.seed is not None:
            changes["seed"] = self.seed
        if (self.sigma, self.class_ratio, self.dirichlet) != (None, None, None):
            changes |= {"sigma": self.sigma or 0.0, "class_ratio": self.class_ratio}
            changes |= {"dirichlet": self.dirichlet, "dataset": IMBALANCED.to_spec()}
        drawn = msgspec.structs.replace(drawn, **changes)
        self.allow(drawn.dataset.get("_target_"))
        drawn.check(protocol.clients)
        if len(drawn.priors) != protocol.classes:
            raise Refusal(f"the run has {protocol.classes} labels and {len(drawn.priors)} priors")
        self._check_memory(protocol, exact_ratio=drawn.class_ratio is not None)
        return drawn

    def preparation(self, protocol: Protocol, told: Preparation | None) -> Preparation:
        size = protocol.dimension
        if not told or told.states.shape != (protocol.classes, size, size):
            raise Refusal("a simulated lab needs a state of the run's dimension for each label")
        noise: Spec = {"channels": {}} | told.noise | self.noise
        for key, target in told.noise.get("channels", {}).items():
            if noise.get(key) == 0:  # an unused channel need not be installed
                del noise[key]
            else:
                self.allow(target)
        noise["channels"] = {key: path for key, path in noise["channels"].items() if key in noise}
        own = self.own_states(protocol)
        if own is None and not self.noise and self.trust_server:
            return told  # so that labs in one process share their sources
        return Preparation(own.states if own else told.states, noise, protocol.clients)

    def allow(self, target: Any) -> None:
        target, listed = str(target), as_list(self.components)
        is_listed = target in listed or target.rpartition(".")[0] in listed
        if not (self.trust_server or is_listed or shipped_path(target)):
            raise Refusal(f"{target:.100} is not among the components in this lab's node.toml")

    def _check_memory(self, protocol: Protocol, *, exact_ratio: bool) -> None:
        allowed = self.memory_mb or (float("inf") if self.trust_server else DEFAULT_MEMORY_MB)
        needed = lab_memory(protocol, self.own_samples(protocol), exact_ratio=exact_ratio) / 1e6
        if needed > allowed:
            raise Refusal(
                f"the run needs about {needed:,.0f} MB at a lab, and this one allows {allowed:,}; "
                "lower repeats or sync_every"
            )


def as_list(names: list[str] | str) -> list[str]:
    """Flower's own node config has no lists, so names may also stand in one string."""
    return names.replace(",", " ").split() if isinstance(names, str) else names
