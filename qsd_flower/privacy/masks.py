"""The messages and masks of secure aggregation (Bonawitz et al., CCS 2017, figure 4).

| The paper's round | The server sends | A lab answers |
|---|---|---|
| AdvertiseKeys | `Hello` | `Standing` |
| ShareKeys | `Group` | `Offer` |
| MaskedInputCollection | a request for data, with `Offers` | masked words |
| ConsistencyCheck | `Confirm` | a signature |
| Unmasking | `Reveal` | `Revealed` |
"""

from collections.abc import Mapping
from functools import cached_property

import msgspec
import numpy as np

from qsd_flower.arrays import Array
from qsd_flower.components import Settings
from qsd_flower.privacy.primitives import Exchange, digest, expand
from qsd_flower.privacy.sharing import combine


class Hello(Settings, tag=True):
    pass


class Card(Settings):
    """A lab's public keys in one run: its `identity` has signed the key of its `channel`."""

    identity: bytes
    channel: bytes
    signature: bytes


class Standing(Settings):
    """The `serial` of its last offer; and its last `step`, which may be `bound` to some labs."""

    card: Card
    serial: int
    step: int
    bound: list[int]


class Group(Settings, tag=True):
    """The labs of one sum, `threshold` of which can open it. No lab serves a `serial` twice."""

    serial: int
    threshold: int
    cards: dict[int, Card]

    @cached_property
    def digest(self) -> bytes:
        return digest("group", self.serial, self.threshold, [(n, self.cards[n]) for n in self.labs])

    @property
    def labs(self) -> list[int]:
        return sorted(self.cards)

    def next(self) -> "Group":
        return msgspec.structs.replace(self, serial=self.serial + 1)


class Offer(Settings):
    """A fresh public `key`; and each lab's `sealed` shares of that key and of a self mask."""

    key: bytes
    sealed: dict[int, bytes]


class Offers(Settings):
    """By sender, each one's key and what it sealed for the recipient."""

    keys: dict[int, bytes]
    sealed: dict[int, bytes]


class Confirm(Settings, tag=True):
    serial: int
    survivors: list[int]


class Reveal(Settings, tag=True):
    """If every lab survived, no key is revealed, and so no `signatures` are needed."""

    serial: int
    survivors: list[int]
    signatures: dict[int, bytes]


class Revealed(Settings):
    """One share for each lab: of a survivor's self mask, or of a dropped lab's key."""

    shares: dict[int, bytes]
    next_offer: Offer | None


Stage = Hello | Group | Confirm | Reveal


def least_threshold(labs: int, colluders: int) -> int:
    """Any two sets of this size share an honest lab, so only one list of survivors can count."""
    return (labs + colluders) // 2 + 1


def pair_masks(
    lab: int, secret: bytes, keys: Mapping[int, bytes], topic: bytes, size: int
) -> Array:
    """The masks that `lab` shares with the owners of `keys`. They cancel only on one `topic`."""
    exchange, total = Exchange(secret), np.zeros(size, np.uint64)
    for peer, key in keys.items():
        if peer != lab:
            mask = expand(exchange.agree(key, topic), size)
            (np.add if lab < peer else np.subtract)(total, mask, out=total)
    return total


def unmask(
    masked: Mapping[int, Array],
    keys: Mapping[int, bytes],
    shares: Mapping[int, Mapping[int, bytes]],
    topic: bytes,
) -> Array:
    """The sum of the survivors' `masked` words, from the `shares` of a threshold of labs."""
    total = sum(masked.values(), start=np.uint64(0))
    assert isinstance(total, np.ndarray)
    surviving = {lab: keys[lab] for lab in masked}
    for lab in keys:
        secret = combine({holder: held[lab] for holder, held in shares.items()})
        if lab in masked:
            total -= expand(secret, len(total))
        else:
            total += pair_masks(lab, secret, surviving, topic, len(total))
    return total
