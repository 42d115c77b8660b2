"""A lab's answers in a fit: its outline, its part of a sum, and its own row and measurement."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from qsd_flower.errors import InputError, Refusal
from qsd_flower.federation.fit_messages import REQUEST, ROW, TERMS, AddCounts, Review
from qsd_flower.federation.guard import Guard, Release
from qsd_flower.federation.lab_runs import Handler
from qsd_flower.federation.messages import ARRAYS, CONFIG, COUNTS, Introduction, introduction_for
from qsd_flower.federation.personal import time_stamp
from qsd_flower.federation.policy import LabPolicy
from qsd_flower.federation.wire import pack, to_record, unpack
from qsd_flower.files import write_json
from qsd_flower.inference.assessment import Assessment, assess
from qsd_flower.inference.checks import check_own_states, check_table
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.handover import personal_measurement, save_personal
from qsd_flower.inference.lab_table import LabAssessment, assess_at_lab
from qsd_flower.inference.own_files import assess_alone
from qsd_flower.inference.plan import Plan
from qsd_flower.inference.readers.labs import load_counts
from qsd_flower.inference.readers.setups import load_setup
from qsd_flower.inference.release import PrivateFit, noisy_reply, over_public_labels
from qsd_flower.inference.sums import ACCIDENTALS
from qsd_flower.privacy.primitives import digest

FITS = "fits"  # the folder, under a lab's state, of its rows
PERSONAL = "personal"  # and that of its own measurements
log = logging.getLogger(__name__)


def answer_fits(
    app: ClientApp, policy_for: Callable[[Context], LabPolicy], mods: Sequence[Any]
) -> None:
    """The guard is the outermost mod, so the user's own see plain replies."""

    def guard(message: Message, context: Context, produce: Handler) -> Message:
        if (policy := policy_for(context)).is_hosted:
            return produce(message, context)
        release = _release(policy, unpack(message.content[CONFIG][REQUEST], AddCounts))
        return Guard(policy, context, message).give(release, lambda: produce(message, context))

    @app.query(COUNTS)
    def outline(message: Message, context: Context) -> Message:
        policy = policy_for(context)
        terms = unpack(message.content[CONFIG][TERMS], PrivateFit | None)
        if not policy.is_hosted:
            Guard(policy, context, message).admit(terms.noise(1).spent if terms else None)
        introduction = Introduction(
            [policy.partition_id],
            outline=_counts(policy, terms).outline().disclosed(),
            sample_shots=policy.sample_shots,
            is_hosted=policy.is_hosted,
            terms=policy.terms(is_simulated=False),
        )
        return introduction_for(message, {"introduction": pack(introduction)})

    @app.train(COUNTS, mods=[guard, *mods])
    def summand(message: Message, context: Context) -> Message:
        asked: AddCounts = unpack(message.content[CONFIG][REQUEST], AddCounts)
        counts = _counts(policy_for(context), asked.terms)
        if asked.terms:
            noise = asked.terms.noise(asked.labs)
            arrays = noisy_reply(counts, noise, accidentals=asked.accidentals)
        else:
            own = counts.statistics(Plan(asked.labels, counts.design.dimension))
            names, zeros = ["counts", ACCIDENTALS][: 1 + asked.accidentals], 0 * own["counts"]
            arrays = {name: own.get(name, zeros).astype(float) for name in names}
        return Message(RecordDict({ARRAYS: to_record(arrays)}), reply_to=message)

    @app.train(ROW, mods=list(mods))
    def row(message: Message, context: Context) -> Message:
        if not (policy := policy_for(context)).is_hosted:
            Guard(policy, context, message).admit(None)
        own = _review(policy, unpack(message.content[CONFIG][REQUEST], Review))
        shared = pack(own if policy.shares(is_simulated=False) else None)
        return Message(RecordDict({CONFIG: ConfigRecord({ROW: shared})}), reply_to=message)


def _counts(policy: LabPolicy, terms: PrivateFit | None = None) -> Counts:
    if not policy.counts:
        raise Refusal('this lab\'s node.toml names no file, as in counts = "counts.csv"')
    counts = load_counts(policy.counts, policy.setup, policy.calibration)
    if terms:
        return over_public_labels(counts, terms.labels)
    check_table(counts.design, counts.table, policy.counts)
    return counts


def _release(policy: LabPolicy, asked: AddCounts) -> Release:
    if not asked.terms:
        counts = _counts(policy)
        return Release(1, subject=digest(pack([counts.labels, counts.table])).hex())
    if asked.terms.shots < policy.sample_shots:
        raise Refusal(
            f"a sample of this lab has {policy.sample_shots} shots, and the noise would hide "
            f"{asked.terms.shots}"
        )
    noise = asked.terms.noise(asked.labs)
    return Release(1, noise.spent, noise.shares)


def _review(policy: LabPolicy, review: Review) -> LabAssessment | None:
    """All that a lab does with the sums. The server hears only whether its counts are possible."""
    counts = _counts(policy)
    policy.allow(review.aim.objective.get("_target_"))
    common = assess(review.sums, review.priors, review.aim.built()) if review.sums else None
    _refuse_impossible(counts)
    lab, seed, row = policy.partition_id, review.seed, None
    name = f"{time_stamp()}-lab-{lab}"
    try:
        if common is None:
            log.warning(
                "fit: the sum would show the other labs' counts, so this lab has no row, and its "
                "own measurement is fitted to its counts alone"
            )
            alone = assess_alone(counts, review.labels, review.priors, seed, review.aim)
            _keep_measurement(alone, policy, name)
            return None
        row, personal = assess_at_lab(common, review.sums, review.group, counts, lab=lab, seed=seed)
        _keep(row, common.objective.title.lower(), policy.state, name)
        if personal:
            _keep_measurement(personal, policy, name)
    except Exception as error:  # whether made-up sums fit the counts is no news for the server
        lacks = "row" if common and not row else "measurement of its own"
        log.warning("fit: this lab has no %s: %s", lacks, error)
    return row


def _refuse_impossible(counts: Counts) -> None:
    """From the lab's counts alone, so that asking again tells the server nothing more."""
    table, priors = counts.table, np.full(len(counts.labels), 1 / len(counts.labels))
    try:
        check_own_states(counts.design, table, table, priors, counts.labels, "fit")
    except InputError as error:
        log.warning(str(error))
        raise Refusal("no quantum states give this lab's counts; its own log says more") from None


def _keep(row: LabAssessment, title: str, state: str | None, name: str) -> None:
    line = f"fit: this lab's {title} is {row.joined:.4f} joined"
    line += "" if row.alone is None else f", and {row.alone:.4f} alone"
    line += "" if row.personal is None else f"; {row.personal:.4f} with its own measurement"
    line += f"; it has no measurement of its own: {row.no_personal}" if row.no_personal else ""
    line += "; it DISAGREES with the rest" if row.disagreement.flagged else ""
    if state:
        path = Path(state, FITS, f"{name}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, msgspec.to_builtins(row))
        line += f" ({path})"
    log.warning(line)


def _keep_measurement(own: Assessment, policy: LabPolicy, name: str) -> None:
    if policy.state:
        measurement = personal_measurement(own, load_setup(policy.setup).plates)
        save_personal(measurement, own, folder := Path(policy.state, PERSONAL, name))
        log.warning("fit: this lab's own measurement is in %s", folder)
