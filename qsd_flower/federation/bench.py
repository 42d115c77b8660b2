"""Where a node's labs get their samples and their shots. The learner never holds this."""

from pathlib import Path

import numpy as np

from qsd_flower.arrays import Array, keyed_rng
from qsd_flower.devices.born import BlockMeter, NumpyDevice, Sources
from qsd_flower.devices.device import Device, SimulatedDevice
from qsd_flower.devices.journal import Journal
from qsd_flower.devices.meter import BenchMeter, DeviceMeter, Meter, Station
from qsd_flower.federation.messages import Briefing
from qsd_flower.federation.policy import LabPolicy
from qsd_flower.learning.batch import Batch, Measure
from qsd_flower.learning.protocol import Protocol
from qsd_flower.simulation.labels import Datasets
from qsd_flower.streams import Streams


def hosts_blocks(device: Device) -> bool:
    """A subclass may change `measure`, which a block does not call."""
    return type(device) is NumpyDevice


class Bench:
    """For `labs` that have the same samples and fault: one, unless the device `hosts_blocks`."""

    def __init__(
        self,
        protocol: Protocol,
        briefing: Briefing,
        policy: LabPolicy,
        device: Device,
        labs: Array,
        run: bytes,
    ) -> None:
        self.protocol, self.labs = protocol, labs
        self.policy, self.journal = policy, Journal.of(policy.state, int(labs[0]), run)
        self.population = policy.population(protocol, briefing.population, self.journal)
        self.datasets = Datasets(
            self.population,
            labs,
            policy.own_samples(protocol),
            protocol.sync_every,
            protocol.repeats,
        ).shared()
        if isinstance(device, SimulatedDevice):
            sources = policy.preparation(protocol, briefing.preparation).sources
            self.sources = Sources([sources[lab] for lab in labs.tolist()])
            device = device.with_source(sources[labs[0]])
        self.device = device
        device.open(int(labs[0]))

    def open_round(self, round_: int, asked: list[int] | None) -> tuple[Batch, Measure, Meter]:
        """The samples of the labs `asked`, what measures them, and what counts those shots."""
        present = slice(None) if asked is None else np.searchsorted(self.labs, asked)
        labs, seed, repeats = self.labs[present], self.population.seed, self.protocol.repeats

        def streams(purpose: str) -> Streams:
            return Streams(seed, purpose, round_, labs, repeats)

        meter: Meter
        if hosts_blocks(self.device):
            meter = BlockMeter(self.sources, present, repeats, streams)
        else:
            meter = self.device_meter(round_, f"round-{round_}", repeats)
        labels, faults = self.datasets.labels(round_, present), self.population.faults
        measure: Measure = meter.measure
        if faults and labs[0] < faults.labs:
            labels, measure = faults.corrupt(labels, self.protocol.classes, measure)
        return Batch(labels, self.protocol.classes, round_, streams("learner")), measure, meter

    def device_meter(self, round_: int, purpose: str, columns: int) -> DeviceMeter:
        """For this lab's own device. `purpose` goes into the names of its requests."""
        lab, policy = int(self.labs[0]), self.policy
        rng = keyed_rng(self.population.seed, "device", lab, round_)
        if not self.device.costs_shots:
            return DeviceMeter(self.device, columns, rng)
        journal, place = self.journal.in_round(round_), f"lab-{lab}-{purpose}"
        station = Station(self.protocol.labels, place, journal, Path(policy.exchange), policy.waits)
        return BenchMeter(self.device, columns, rng, station)
