"""The server's side of a fit: one round of tomography on the labs' recorded counts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import InputError
from qsd_flower.federation.client import FIT_METHOD, fit_task
from qsd_flower.federation.job import FitJob, briefing
from qsd_flower.federation.order import Event, Order
from qsd_flower.federation.roster import Roster
from qsd_flower.federation.strategy import MeasurementFedAvg
from qsd_flower.inference.assessment import assess, named_priors
from qsd_flower.inference.counts import MAX_LABELS, MAX_QUBITS, distinct_labels
from qsd_flower.learning.methods.method import Learned


def fit(job: FitJob, order: Order, roster: Roster) -> Event:
    """Every lab must take part: a fit without one would be another fit."""
    labs = roster.gather(range(job.clients), job.clients, hope_for_all=True)
    labels, qubits = _agree([roster.properties[lab] for lab in labs])
    priors = named_priors(job.priors, labels)
    job = msgspec.structs.replace(job, labels=labels)
    roster.job = briefing(job)
    strategy = MeasurementFedAvg(
        FIT_METHOD,
        fit_task(job, qubits),
        priors=priors,
        seed=job.seed,
        schedule=lambda _round: dict.fromkeys(labs, 1),
        roster=roster,
        patience=msgspec.structs.replace(order.patience, quorum=1.0),
    )
    learned: list[Learned] = []
    strategy.run(learned.append)
    tables: Array = np.array([reply.arrays[0] for reply in strategy.replies], float)
    return asdict(assess(learned[0], tables, strategy.state["priors"][0], labels))


def _agree(labs: Sequence[Mapping[str, Any]]) -> tuple[tuple[str, ...], int]:
    """All the labs' labels, and their common number of qubits."""
    qubits = [lab["qubits"] for lab in labs]
    if len(set(qubits)) > 1 or not 1 <= qubits[0] <= MAX_QUBITS:
        listing = ", ".join(f"lab-{lab} has {count}" for lab, count in enumerate(qubits))
        raise InputError(f"the labs must have one number of qubits: {listing}")
    held = [msgspec.json.decode(lab["labels"], type=list[str]) for lab in labs]
    labels = distinct_labels([label for own in held for label in own])
    if not 2 <= len(labels) <= MAX_LABELS:
        raise InputError(f"a fit needs 2 to {MAX_LABELS} labels in all, got {len(labels)}")
    return labels, qubits[0]
