"""Secure aggregation with no Flower, under a server that follows it and one that does not."""

import numpy as np
import pytest
from msgspec.structs import replace

from qsd_flower.errors import Refusal
from qsd_flower.privacy.masks import Confirm, Group, Offers, Reveal, pair_masks, unmask
from qsd_flower.privacy.member import Member, Terms
from qsd_flower.privacy.primitives import Exchange, fingerprint, new_secret
from qsd_flower.privacy.sharing import combine

TOPIC = b"topic"


class Sum:
    def __init__(self, size=5, threshold=3):
        self.labs = [Member(lab, b"run", new_secret()) for lab in range(size)]
        self.group = Group(1, threshold, {one.lab: one.card() for one in self.labs})
        self.words = np.arange(size * 4, dtype=np.uint64).reshape(size, 4) ** 3

    def share(self):
        self.offers = {one.lab: one.offer(self.group, Terms(), ()) for one in self.labs}
        self.keys = {lab: offer.key for lab, offer in self.offers.items()}
        return self

    def offers_for(self, lab):
        return Offers(dict(self.keys), {n: one.sealed[lab] for n, one in self.offers.items()})

    def mask(self, topic=lambda lab: TOPIC):
        self.masked = {
            one.lab: one.mask(self.words[one.lab], self.offers_for(one.lab), topic(one.lab))
            for one in self.labs
        }
        return self

    def reveal(self, survivors):
        signatures = {lab: self.labs[lab].confirm(Confirm(1, survivors)) for lab in survivors}
        request = Reveal(1, survivors, signatures)
        return {lab: self.labs[lab].reveal(request).shares for lab in survivors}

    def total(self, survivors):
        masked = {lab: self.masked[lab] for lab in survivors}
        return unmask(masked, self.keys, self.reveal(survivors), TOPIC)


@pytest.mark.parametrize("survivors", [[0, 1, 2, 3, 4], [0, 1, 2, 4], [1, 3, 4]])
def test_the_sum_is_that_of_the_survivors(survivors):
    one = Sum().share().mask()
    np.testing.assert_array_equal(one.total(survivors), one.words[survivors].sum(axis=0))


def test_a_late_reply_stays_hidden():
    one = Sum().share().mask()
    shares = one.reveal([0, 1, 2, 3])
    secret = combine({lab: held[4] for lab, held in shares.items()})
    assert Exchange(secret).public == one.keys[4]
    stripped = one.masked[4] - pair_masks(4, secret, one.keys, TOPIC, 4)
    assert (stripped != one.words[4]).all()
    for lab in one.labs[:4]:
        with pytest.raises(Refusal, match="second list"):
            lab.reveal(Reveal(1, [0, 1, 2, 3, 4], {}))


def test_labs_that_are_asked_different_things_give_no_sum():
    one = Sum().share().mask(lambda lab: TOPIC if lab else b"other")
    assert (one.total([0, 1, 2, 3, 4]) != one.words.sum(axis=0)).all()


def test_a_swapped_key_is_refused():
    one = Sum()
    pinned = [fingerprint(card.identity) for card in one.group.cards.values()]
    forged = Member(2, b"run", new_secret()).card()

    def offer_with(card, pins):
        one.labs[0].offer(replace(one.group, cards=one.group.cards | {2: card}), Terms(), pins)

    with pytest.raises(Refusal, match=r"lab-2, .* is not among this lab's peers"):
        offer_with(forged, pinned)
    with pytest.raises(Refusal, match="lab-2 did not sign"):
        offer_with(replace(one.group.cards[2], channel=forged.channel), pinned)
    with pytest.raises(Refusal, match="key twice"):
        offer_with(one.group.cards[1], pinned)
    offers = one.share().offers_for(0)
    offers.keys[2] = forged.channel
    with pytest.raises(Refusal, match="lab-2 did not make the masking key"):
        one.labs[0].mask(one.words[0], offers, TOPIC)


@pytest.mark.parametrize(
    ("size", "threshold", "terms", "reason"),
    [
        (2, 2, Terms(fewest=3), "fewer than 3 labs"),
        (6, 3, Terms(), "4 of 6"),
        (6, 4, Terms(fewest=5), "5 of 6"),
        (6, 4, Terms(fewest=3, colluders=2), "5 of 6"),
    ],
)
def test_a_small_group_or_threshold_is_refused(size, threshold, terms, reason):
    one = Sum(size, threshold)
    with pytest.raises(Refusal, match=reason):
        one.labs[0].offer(one.group, terms, ())


def test_a_server_cannot_shrink_the_group_afterwards():
    one = Sum().share()
    offers = one.offers_for(0)
    del offers.keys[4], offers.sealed[4]
    with pytest.raises(Refusal, match="lab-4"):
        one.labs[0].mask(one.words[0], offers, TOPIC)
    one.mask()
    for survivors in ([0, 1], [0, 0, 1], [0, 1, 7]):
        with pytest.raises(Refusal, match="needs 3 of its group"):
            one.labs[0].confirm(Confirm(1, survivors))
    lists = {0: [0, 1, 2], 1: [0, 1, 2], 2: [2, 3, 4]}
    signatures = {lab: one.labs[lab].confirm(Confirm(1, own)) for lab, own in lists.items()}
    with pytest.raises(Refusal, match="too few labs have signed"):
        one.labs[0].reveal(Reveal(1, [0, 1, 2], signatures))


def test_keys_serve_once():
    one = Sum().share().mask()
    with pytest.raises(Refusal, match="asks twice"):
        one.labs[0].mask(one.words[1], one.offers_for(0), b"another")
    with pytest.raises(Refusal, match="old one"):
        one.labs[0].offer(one.group, Terms(), ())
    one.reveal([0, 1, 2, 3, 4])
    with pytest.raises(Refusal, match="did not make"):
        one.labs[0].mask(one.words[0], one.offers_for(0), TOPIC)
