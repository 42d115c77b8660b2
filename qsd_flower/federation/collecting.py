"""The server's side of a fit: one masked sum for each group of labs whose rows add."""

import secrets
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
from flwr.app import Message, MessageType
from flwr.serverapp import Grid

from qsd_flower.errors import FederationError, InputError
from qsd_flower.federation.fit_messages import ROW, TERMS, AddCounts, Review, request
from qsd_flower.federation.messages import CONFIG, COUNTS
from qsd_flower.federation.order import Collect, Collected, Emit, Notice
from qsd_flower.federation.replies import Inbox, checked_arrays
from qsd_flower.federation.roster import Roster
from qsd_flower.federation.summing import Adder
from qsd_flower.federation.waiting import lab_names
from qsd_flower.federation.wire import pack, unpack
from qsd_flower.inference.assessment import assess_and_check, resolve_priors
from qsd_flower.inference.lab_table import LabAssessment
from qsd_flower.inference.plan import Plan, agree
from qsd_flower.inference.release import PRIVATE_FOLDS, PrivateFit
from qsd_flower.inference.sums import Group, Sum, add, group_labs
from qsd_flower.learning.methods.method import Format

T = TypeVar("T")


def collect(order: Collect, grid: Grid, emit: Emit) -> Collected:
    """Every lab must take part: a fit without one would be another fit."""
    query, wait = f"{MessageType.QUERY}.{COUNTS}", order.patience.wait
    greeting = {"run": secrets.token_bytes(16), TERMS: pack(order.terms)}
    roster = Roster(grid, order.clients, query=query, greeting=greeting, wait=wait, emit=emit)
    roster.gather(range(order.clients), order.clients, hope_for_all=True)
    groups, terms = _agree(order, roster)
    try:
        sums = [_add_up(order, roster, group, terms) for group in groups]
        rows = _send_back(order, roster, groups, sums) if order.sends_back else []
    finally:
        roster.dismiss()
    return Collected(sums, rows, terms)


def _agree(order: Collect, roster: Roster) -> tuple[list[Group], PrivateFit | None]:
    """All that can be refused before any counts move."""
    labs = [roster.introductions[roster.node_of[lab]] for lab in range(order.clients)]
    outlines = [lab.outline for lab in labs if lab.outline]
    if len(outlines) < len(labs):
        raise FederationError("a lab did not outline its counts")
    plan = agree(outlines, order.names, order.aim.order)
    order.aim.built().check(len(plan.labels))
    if order.priors != "observed" or plan.exposure:
        resolve_priors(order.priors, plan, np.ones((len(plan.labels), 1)))
    groups = group_labs(plan, order.names)
    for group in groups:
        for lab in group.labs:
            _check_company(order, group, lab, roster.terms(lab).fewest)
        _tell_of_lone_labels(order, roster, plan, group)
    shots = max(lab.sample_shots for lab in labs)
    terms = order.terms
    return groups, terms and msgspec.structs.replace(terms, shots=max(terms.shots, shots))


def _check_company(order: Collect, group: Group, lab: int, fewest: int) -> None:
    size, name = len(group.labs), order.names[lab]
    if fewest > 1 and (size == 1 or not order.privacy.masks):
        cause = (
            "no other lab has its apparatus (effects, exposures and readout calibration)"
            if order.privacy.masks
            else "privacy.masks is false"
        )
        raise InputError(
            f"{name}: {cause}, so the server would see its own counts; "
            "that needs share_replies = true in its node.toml"
        )
    if fewest > size:
        raise InputError(
            f"{name} allows no sum over fewer than {fewest} labs, and {size} have its apparatus"
        )


def _tell_of_lone_labels(order: Collect, roster: Roster, plan: Plan, group: Group) -> None:
    for label in plan.labels:
        holders = [lab for lab in group.labs if label in plan.labs[lab].labels]
        if len(holders) == 1 and roster.terms(holders[0]).fewest > 1:
            name = order.names[holders[0]]
            roster.emit(Notice(f"only {name} adds counts of {label!r}, so the sum shows them"))


def _add_up(order: Collect, roster: Roster, group: Group, terms: PrivateFit | None) -> Sum:
    labs, run = group.labs, roster.greeting["run"]
    asked = AddCounts(group.outline.labels, len(labs), group.has_accidentals, terms)
    shapes = group.layout(PRIVATE_FOLDS if terms else None)
    layout: Format = {
        name: (own, np.int64 if terms else np.float64) for name, own in shapes.items()
    }

    def ask(lab: int) -> Message:
        return request(asked, roster.node_of[lab], run)

    if order.privacy.masks and not roster.hosts_all:
        inbox = Inbox("the fit", labs, len(labs), roster.emit)
        shares = terms.noise(len(labs)).shares if terms else 1
        adder = Adder(roster, order.patience)
        totals = adder.add(ask, labs, layout, inbox, step=1, shares=shares).arrays
    else:
        requests = {lab: ask(lab) for lab in labs}
        totals = add(_ask_all(order, roster, requests, lambda own: checked_arrays(own, layout)))
    if terms:
        return terms.sum_of(group, totals)
    if any((array < 0).any() for array in totals.values()):
        raise FederationError(f"the sum of {lab_names(labs)} holds a negative count")
    return group.exact_sum(totals, order.seed)


def _send_back(
    order: Collect, roster: Roster, groups: list[Group], sums: list[Sum]
) -> list[LabAssessment]:
    """Each lab checks its counts and computes its row. The result has the rows that labs share.

    A lab can take its own counts from the sum, so its peers must allow a sum over one lab fewer.
    """
    assess_and_check(sums, order.priors, order.aim.built())
    requests, withheld = {}, []
    for index, group in enumerate(groups):
        size = len(group.labs)
        wary = {lab for lab in group.labs if roster.terms(lab).fewest >= size}
        for lab in group.labs:
            review = Review(sums, index, order.priors, order.seed, order.aim, group.outline.labels)
            if wary - {lab}:
                review = msgspec.structs.replace(review, sums=[])
                withheld.append(lab)
            requests[lab] = request(review, roster.node_of[lab], roster.greeting["run"])
    if withheld:
        roster.emit(
            Notice(
                f"no row in the table of labs for {lab_names(withheld)}: the sum, less a lab's own "
                "counts, would show it more than its peers allow (share_replies, min_labs). "
                "Such a lab gets the measurement that it fits alone"
            )
        )

    def read(reply: Message) -> Any:
        return unpack(reply.content[CONFIG][ROW], LabAssessment | None)

    rows = zip(order.names, _ask_all(order, roster, requests, read), strict=True)
    return [msgspec.structs.replace(row, name=name) for name, row in rows if row]


def _ask_all(
    order: Collect, roster: Roster, requests: Mapping[int, Message], read: Callable[[Message], T]
) -> list[T]:
    """The plain replies, in the order of the labs."""
    inbox = Inbox("the fit", requests.keys(), len(requests), roster.emit)
    asked = {roster.node_of[lab]: [lab] for lab in sorted(requests)}
    group_id = next(iter(requests.values())).metadata.group_id
    replies = roster.grid.send_and_receive(requests.values(), timeout=order.patience.round_timeout)
    answers = inbox.read(replies, asked, group_id, lambda reply, _labs: read(reply))
    inbox.close([asked[node][0] for node in answers])
    return [answers[node] for node in asked]
