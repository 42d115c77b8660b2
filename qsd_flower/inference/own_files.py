"""A fit of counts that are all in this process."""

from collections.abc import Mapping, Sequence

from qsd_flower.errors import InputError
from qsd_flower.inference.aim import Aim
from qsd_flower.inference.assessment import Assessment, Priors, assess, resolve_priors
from qsd_flower.inference.checks import check_states, check_tables
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.disagreement import find_disagreements
from qsd_flower.inference.lab_table import LabResult, Member, assess_lab
from qsd_flower.inference.plan import Plan, agree
from qsd_flower.inference.pooling import pool_labs
from qsd_flower.inference.release import PrivateFit, noisy_reply, over_public_labels
from qsd_flower.inference.sums import Sum, add, group_labs
from qsd_flower.quantum.objectives.linear import is_min_error


def add_counts(
    labs: Sequence[Counts],
    names: Sequence[str],
    seed: int,
    terms: PrivateFit | None = None,
    order: Sequence[str] = (),
) -> list[Sum]:
    """The sums that a deployment's server would get."""
    if terms:
        labs = [over_public_labels(counts, terms.labels) for counts in labs]
    plan, sums = agree([counts.outline() for counts in labs], names, order), []
    for group in group_labs(plan, names):
        members = [labs[lab] for lab in group.labs]
        if terms:
            noise, accidentals = terms.noise(len(members)), group.has_accidentals
            replies = [noisy_reply(own, noise, accidentals=accidentals) for own in members]
            sums.append(terms.sum_of(group, add(replies)))
        else:
            sums.append(group.exact_sum(add([own.statistics(plan) for own in members]), seed))
    return sums


def assess_counts(
    labs: Sequence[Counts],
    priors: Priors,
    names: Sequence[str],
    seed: int,
    sums: Sequence[Sum] | None = None,
    aim: Aim | None = None,
) -> tuple[Assessment, list[LabResult]]:
    """The common result and each lab's. `sums` are the labs', if added already."""
    aim = aim or Aim()
    plan = agree([counts.outline() for counts in labs], names, aim.order)
    pool, tables = pool_labs(plan, names), [1.0 * own.statistics(plan)["counts"] for own in labs]
    check_tables(pool, tables, names)
    common = assess(sums or add_counts(labs, names, seed, order=aim.order), priors, aim.built())
    disagreements = find_disagreements(pool, tables)
    check_states(pool, tables, common.fitted, disagreements, names)
    members = map(Member, range(len(labs)), names, pool.labs, tables, pool.rows, plan.readouts)
    return common, [
        assess_lab(common, own, disagreements[own.lab], labs=len(labs), seed=seed)
        for own in members
    ]


def assess_alone(
    counts: Counts, labels: tuple[str, ...], priors: Priors, seed: int, aim: Aim
) -> Assessment:
    """The fit of one lab by itself, for those of a larger fit's `labels` that it holds."""
    held = [label for label in labels if label in counts.labels]
    if len(held) < len(labels) and not is_min_error(aim.built()):
        raise InputError("it lacks a label, which this objective needs")
    if isinstance(priors, Mapping):
        given = resolve_priors(priors, Plan(labels, counts.design.dimension), counts.table)
        if not (given := given[[labels.index(label) for label in held]]).any():
            raise InputError("all its labels have the prior 0")
        priors = dict(zip(held, (given / given.sum()).tolist(), strict=True))
    return assess(add_counts([counts], ["this lab"], seed, order=held), priors, aim.built())
