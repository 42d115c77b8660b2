"""The one Flower client."""

import logging
from functools import lru_cache
from typing import Any

import numpy as np
from flwr.client import NumPyClient

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.devices.device import Device, SimulatedDevice
from qsd_flower.devices.meter import Meter
from qsd_flower.errors import QsdError, Refusal
from qsd_flower.federation.bench import Bench
from qsd_flower.federation.memory import Memory
from qsd_flower.federation.messages import MEMORY, Briefing, Introduction, Needs
from qsd_flower.federation.personal import try_own
from qsd_flower.federation.policy import LabPolicy
from qsd_flower.federation.trial import TEST, Trial, trial_noise
from qsd_flower.federation.wire import pack, unpack
from qsd_flower.learning.batch import Batch, Measure, measuring
from qsd_flower.learning.bill import MANY_JOBS, bill_for
from qsd_flower.learning.methods.method import Arrays
from qsd_flower.learning.protocol import Protocol, steps_in_round
from qsd_flower.privacy.noise import Noise
from qsd_flower.privacy.samplers import check_sampler

log = logging.getLogger(__name__)


class LabClient(NumPyClient):
    """A lab, or a block of simulated ones. It remembers only how many shots it has `spent`.

    A `NumPyClient`'s arrays have no names, so they travel beside them, as `names`.
    """

    def __init__(
        self,
        protocol: Protocol,
        policy: LabPolicy,
        device: Device | None = None,
        labs: Array | None = None,
    ) -> None:
        policy.admit(protocol)
        policy.own_states(protocol)
        self.protocol, self.policy, self.spent = protocol, policy, 0
        self.device = device or policy.make_device(protocol)
        self.labs = np.array([policy.partition_id]) if labs is None else labs
        self._bench: Bench | None = None
        self._check_privacy()
        if self.device.costs_shots and not policy.trust_server:
            self._check_bill()

    @property
    def is_simulated(self) -> bool:
        """Whether the server's own seed and states make all of this lab's data."""
        return self.device.is_exact and not self.policy.has_own_data

    def get_properties(self, config: dict[str, Any]) -> dict[str, Any]:
        policy, needs = self.policy, self._needs()
        has_own_states = bool(policy.noise or policy.problem)
        introduction = Introduction(
            self.labs.tolist(),
            needs,
            has_own_data=policy.has_own_data or needs == "nothing",
            takes_faults=policy.takes_faults and needs != "nothing",
            is_exact=self.device.is_exact and not has_own_states,
            has_own_states=has_own_states,
            samples=None if self.protocol.task.is_private else policy.samples,
            is_hosted=policy.is_hosted,
            keeps_memory=not policy.shares(is_simulated=self.is_simulated),
            terms=policy.terms(is_simulated=self.is_simulated),
        )
        return {"introduction": pack(introduction)}

    def fit(
        self, parameters: list[Array], config: dict[str, Any]
    ) -> tuple[list[Array], int, dict[str, Any]]:
        """The method's reply, the samples used in all, and the shots spent in each repeat."""
        bench = self._bench_for(config)
        batch, measure, meter = bench.open_round(config["server-round"], config.get("labs"))
        noise = self.protocol.noise(config.get("shares", 1))
        memory = self.memory(config, batch.labs)
        if batch.steps:
            present = self.present(config)
            before = {} if present is None else {name: one.copy() for name, one in memory.items()}
            received = dict(zip(config["names"], parameters, strict=True))
            reply, shots = self._train(batch, measure, meter, received | memory, present)
            memory = {name: reply.pop(name) for name in memory}
            if present is not None and self.protocol.dropout:
                memory = self.protocol.dropout.memory(memory, before, present)
        elif noise:
            reply = self.protocol.blank_reply(batch.labs)
        else:
            return [], 0, {"names": []}
        samples = batch.steps * batch.labs
        if noise:  # it tells what was planned, and not what it has
            protocol, labs = self.protocol, config.get("labs", self.labs.tolist())
            reply = self._noisy(reply, noise, labs, batch.round)
            planned = protocol.samples_of_labs[labs]
            samples = int(steps_in_round(planned, protocol.sync_every, batch.round).sum())
            shots = np.full(protocol.repeats, samples * protocol.learner.most_shots(protocol.task))
        report = {"names": list(reply), "shots": shots.astype("<u8", copy=False).tobytes()}
        return list(reply.values()), samples, report | ({MEMORY: pack(memory)} if memory else {})

    def present(self, config: dict[str, Any]) -> Array | None:
        """In which repeats these labs take part, (labs, repeats); None if none can drop out."""
        if not (self.protocol.has_dropout and self.is_simulated):
            return None
        labs, population = (
            np.array(config.get("labs", self.labs)),
            self._bench_for(config).population,
        )
        return population.present(config["server-round"], labs, self.protocol.repeats)

    def memory(self, config: dict[str, Any], labs: int = 1) -> Arrays:
        if MEMORY in config:
            return unpack(config[MEMORY], Memory)
        return self.protocol.learner.fresh_memory(self.protocol.task, labs)

    def test(self, config: dict[str, Any], received: Arrays) -> Arrays:
        """The tally of the returned circuits, on this lab's share of fresh shots."""
        trial, protocol, lab = unpack(config["trial"], Trial), self.protocol, int(self.labs[0])
        trial.check(protocol)
        meter = self._bench_for(config).device_meter(protocol.rounds + 1, TEST, protocol.repeats)
        meter.allowance = self.policy.most_shots - self.spent
        shots = trial.by_lab(protocol)[lab]
        if trial.runs:
            counts = trial.take(meter, shots)
        else:
            own = protocol.learner.personal(protocol.task, received | self.memory(config)).of(0)
            state = None if self.policy.trust_server else self.policy.state
            counts = try_own(own, protocol, meter, shots, state)
        self.spent += int(counts.sum())
        if noise := trial_noise(protocol, config["shares"]):
            noisy = self._noisy({"counts": counts[None]}, noise, [lab], protocol.rounds + 1)
            return {"counts": noisy["counts"][0]}
        return trial.tally(counts, protocol, lab)

    def _train(
        self, batch: Batch, measure: Measure, meter: Meter, received: Arrays, present: Array | None
    ) -> tuple[Arrays, Array]:
        meter.allowance, method = self.policy.most_shots - self.spent, self.protocol.learner
        try:
            with measuring(measure):
                reply = method.train(self.protocol.task, batch, received)
        finally:
            by_lab = meter.shots.reshape(batch.labs, -1)
            shots = (by_lab if present is None else by_lab * present).sum(axis=0)
            self.spent += int(shots.sum())
        if not isinstance(reply, dict):
            raise QsdError(
                f"{type(method).__name__}.train must return a dict of arrays, got "
                f"{type(reply).__name__}"
            )
        return reply, shots

    def _noisy(self, reply: Arrays, noise: Noise, labs: list[int], round_: int) -> Arrays:
        """The server knows the seed, so it serves only for data that the server made up."""
        if not self.is_simulated:
            return {name: array + noise.draw(array.shape) for name, array in reply.items()}
        assert self._bench
        rngs = [keyed_rng(self._bench.population.seed, "noise", lab, round_) for lab in labs]
        return {
            name: array + np.array([noise.simulate(array.shape[1:], rng) for rng in rngs])
            for name, array in reply.items()
        }

    def _check_privacy(self) -> None:
        protocol, is_simulated = self.protocol, self.is_simulated
        if protocol.task.is_private and not is_simulated:
            check_sampler()
        if not protocol.privacy.masks:
            self.policy.require_sharing("its reply, with no mask", is_simulated=is_simulated)
        if not protocol.learner.adds(protocol.task):
            what = "its own reply, which this method needs"
            self.policy.require_sharing(what, is_simulated=is_simulated)
        if (fewest := self.policy.terms(is_simulated=is_simulated).fewest) > protocol.clients:
            raise Refusal(
                f"this lab allows no sum over fewer than {fewest} labs, got {protocol.clients}; "
                "see min_labs and share_replies in its node.toml"
            )

    def _check_bill(self) -> None:
        """The server may not know that this lab's shots are real."""
        samples = np.array([self.policy.own_samples(self.protocol)])
        bill = bill_for(self.protocol, samples, self.device.jobs_per_request, test_shots=0)
        if self.device.is_queued and bill.jobs >= MANY_JOBS and not self.policy.shots:
            raise Refusal(
                f"the run takes {bill} at this lab, whose node.toml sets no `shots`; use "
                "method=tomography with a larger sync_every"
            )
        log.warning("planned: %s, and then the test of the result", bill)

    def _bench_for(self, config: dict[str, Any]) -> Bench:
        if self._bench is None:
            told = Briefing() if self._needs() == "nothing" else _briefing(config["briefing"])
            self._bench = Bench(
                self.protocol, told, self.policy, self.device, self.labs, config.get("run", b"")
            )
        return self._bench

    def _needs(self) -> Needs:
        if isinstance(self.device, SimulatedDevice):
            return "states"
        return "population" if self.policy.trust_server else "nothing"


@lru_cache(maxsize=1)
def _briefing(packed: bytes) -> Briefing:
    return unpack(packed, Briefing)
