"""A lab's side of secure aggregation. It checks all that the server says."""

from collections.abc import Collection

import msgspec

from qsd_flower.arrays import Array
from qsd_flower.components import Settings
from qsd_flower.errors import Refusal
from qsd_flower.privacy import primitives
from qsd_flower.privacy.masks import (
    Card,
    Confirm,
    Group,
    Offer,
    Offers,
    Reveal,
    Revealed,
    least_threshold,
    pair_masks,
)
from qsd_flower.privacy.primitives import Exchange, digest, new_secret
from qsd_flower.privacy.sharing import SHARE_BYTES, split


class Terms(Settings):
    """A lab joins sums over `fewest` labs or more, of which `colluders` may help the server."""

    fewest: int = 1
    colluders: int = 0


class _Sum(msgspec.Struct):
    """`held` has, by lab, this lab's share of its self mask and then of its key."""

    group: Group
    secret: bytes
    self_mask: bytes
    topic: bytes = b""
    held: dict[int, bytes] = {}
    confirmed: list[int] = []


class Member(msgspec.Struct):
    """All of its secrets in one `run`. `channels` has the key that it shares with each card."""

    lab: int
    run: bytes
    identity: bytes
    channel: bytes = msgspec.field(default_factory=new_secret)
    channels: dict[bytes, bytes] = {}
    current: _Sum | None = None

    @property
    def serial(self) -> int:
        return self.current.group.serial if self.current else 0

    def card(self) -> Card:
        public = Exchange(self.channel).public
        signature = primitives.sign(self.identity, digest("card", self.run, self.lab, public))
        return Card(primitives.identity_of(self.identity), public, signature)

    def offer(self, group: Group, terms: Terms, pinned: Collection[str]) -> Offer:
        size = len(group.cards)
        if group.cards.get(self.lab) != self.card() or group.serial <= self.serial:
            raise Refusal("the group is an old one, or does not hold this lab's key")
        if size < terms.fewest:
            raise Refusal(f"this lab allows no sum over fewer than {terms.fewest} labs, got {size}")
        least = max(least_threshold(size, terms.colluders), terms.fewest)
        if not least <= group.threshold <= size:
            raise Refusal(f"{least} of {size} labs must be needed to open a sum")
        self._check_cards(group, pinned)
        exchange, purpose = Exchange(self.channel), digest("channel", self.run)
        publics = [card.channel for card in group.cards.values()]
        self.channels = {public: exchange.agree(public, purpose) for public in publics}
        return self._offer(group)

    def mask(self, words: Array, offers: Offers, topic: bytes) -> Array:
        """A `topic` is masked again only with the very same `words`."""
        own = self.open_sum
        if own.topic not in (b"", topic):
            raise Refusal("the server asks twice under one mask")
        held = {}
        for peer, card in own.group.cards.items():
            context = self._context(peer, self.lab, offers.keys.get(peer, b""))
            sealed = offers.sealed.get(peer, b"")
            if not (shares := primitives.unseal(self.channels[card.channel], sealed, context)):
                raise Refusal(
                    f"lab-{peer} did not make the masking key that the server gives for it"
                )
            held[peer] = shares
        own.held, own.topic = held, topic
        keys = {peer: offers.keys[peer] for peer in held}
        masks = pair_masks(self.lab, own.secret, keys, topic, len(words))
        return words + masks + primitives.expand(own.self_mask, len(words))

    def confirm(self, request: Confirm | Reveal) -> bytes:
        own, survivors = self.open_sum, request.survivors
        if request.serial != self.serial or not own.topic or self.lab not in survivors:
            raise Refusal("this lab is not one of the sum's survivors")
        if survivors != sorted(own.held.keys() & survivors) or len(survivors) < own.group.threshold:
            raise Refusal(f"a sum needs {own.group.threshold} of its group, got {len(survivors)}")
        if own.confirmed not in ([], survivors):
            raise Refusal("the server names a second list of survivors")
        own.confirmed = survivors
        return primitives.sign(self.identity, self._statement())

    def reveal(self, request: Reveal) -> Revealed:
        """Never both shares of one lab: so a reply that comes after its lab was dropped is safe."""
        self.confirm(request)
        own, survivors = self.open_sum, set(request.survivors)
        is_whole = len(survivors) == len(own.held)
        if not is_whole:
            statement, cards = self._statement(), own.group.cards
            signed = sum(
                primitives.is_signed(cards[lab].identity, signature, statement)
                for lab, signature in request.signatures.items()
                if lab in survivors
            )
            if signed < own.group.threshold:
                raise Refusal("too few labs have signed this list of survivors")
        shares = {
            lab: both[:SHARE_BYTES] if lab in survivors else both[SHARE_BYTES:]
            for lab, both in own.held.items()
        }
        return Revealed(shares, self._offer(own.group.next()) if is_whole else None)

    @property
    def open_sum(self) -> _Sum:
        if not self.current:
            raise Refusal("this lab has shared no masking keys")
        return self.current

    def _offer(self, group: Group) -> Offer:
        self.current = own = _Sum(group, new_secret(), new_secret())
        key = Exchange(own.secret).public
        of_mask, of_key = (
            split(s, group.cards, group.threshold) for s in (own.self_mask, own.secret)
        )
        sealed = {
            peer: primitives.seal(
                self.channels[card.channel],
                of_mask[peer] + of_key[peer],
                self._context(self.lab, peer, key),
            )
            for peer, card in group.cards.items()
        }
        return Offer(key, sealed)

    def _check_cards(self, group: Group, pinned: Collection[str]) -> None:
        if len({card.identity for card in group.cards.values()}) < len(group.cards):
            raise Refusal("the group holds one lab's key twice")
        for peer, card in group.cards.items():
            statement = digest("card", self.run, peer, card.channel)
            if not primitives.is_signed(card.identity, card.signature, statement):
                raise Refusal(f"lab-{peer} did not sign the key that the server gives for it")
            known = primitives.fingerprint(card.identity)
            if pinned and peer != self.lab and known not in pinned:
                raise Refusal(f"the key of lab-{peer}, {known}, is not among this lab's peers")

    def _context(self, sender: int, recipient: int, key: bytes) -> bytes:
        return digest("shares", self.open_sum.group.digest, sender, recipient, key)

    def _statement(self) -> bytes:
        own = self.open_sum
        return digest("survivors", own.group.digest, own.topic, own.confirmed)
