"""A lab's side of a private fit: nothing here depends on its counts, but through their noise."""

import logging
from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.errors import Refusal
from qsd_flower.inference.counts import Counts
from qsd_flower.inference.holdout import split
from qsd_flower.inference.plan import Labels, over_labels
from qsd_flower.inference.sums import ACCIDENTALS, Group, Sum
from qsd_flower.privacy.noise import Noise, calibrate, tally_sensitivity
from qsd_flower.privacy.settings import Privacy

PRIVATE_FOLDS = 2  # each carries its own noise
SampleShots = Annotated[int, msgspec.Meta(ge=1, le=10**6)]
log = logging.getLogger(__name__)


class PrivateFit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The terms: the public `labels`, and the most `shots` that one sample has."""

    privacy: Privacy
    labels: Labels
    shots: SampleShots = 1

    def noise(self, labs: int) -> Noise:
        """One lab's part, in a sum over `labs`. A replaced shot leaves one count for another."""
        sensitivity = tally_sensitivity(self.shots, settings=1)  # at worst, all in one
        return calibrate(self.privacy, sensitivity, self.privacy.shares(labs))

    def sum_of(self, group: Group, totals: dict[str, Array]) -> Sum:
        return group.noisy_sum(totals, len(group.labs) * self.noise(len(group.labs)).variance)


def over_public_labels(counts: Counts, labels: tuple[str, ...]) -> Counts:
    """With a row for each of `labels` and no other, so that its outline hides which it holds."""
    if (counts.table % 1).any():
        raise Refusal("a private fit needs whole counts, since its noise hides whole shots")
    kept, design = np.isin(counts.labels, labels), counts.design
    if others := sorted(set(counts.labels) - set(labels)):
        log.warning("the fit leaves out labels that it does not list: %.200s", ", ".join(others))

    def spread(values: Array) -> Array:
        return over_labels(values[kept], [own for own in counts.labels if own in labels], labels)

    if design.exposure is not None:
        shares = design.exposure / design.exposure.max(axis=1, keepdims=True)
        if not np.allclose(shares, shares[0], rtol=1e-6, atol=0):
            raise Refusal(
                "a private fit needs the same projectors and relative exposures for every label "
                "of a table; others would show which labels it holds"
            )
        background = None if design.background is None else spread(design.background)
        design = design.counted(np.tile(shares[0], (len(labels), 1)), background)
    return replace(counts, labels=labels, design=design, table=spread(counts.table))


def own_entropy() -> np.random.Generator:
    return np.random.default_rng()


def noisy_reply(counts: Counts, noise: Noise, *, accidentals: bool) -> dict[str, Array]:
    """The folds are secret too: under a known seed, one shot could move many others."""
    rng = own_entropy()
    reply = {"counts": split(counts.table.astype(np.int64), rng, PRIVATE_FOLDS)}
    if accidentals:
        expected = 0 if counts.design.background is None else counts.design.background
        reply[ACCIDENTALS] = (expected + rng.random(counts.table.shape)).astype(np.int64)
    return {name: values + noise.draw(values.shape) for name, values in reply.items()}
