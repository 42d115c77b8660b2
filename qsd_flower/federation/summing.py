"""The server's side of secure aggregation: it relays keys, and learns one sum."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
from flwr.app import ConfigRecord, Message, MessageType, RecordDict

from qsd_flower.arrays import Array
from qsd_flower.errors import FederationError
from qsd_flower.federation.messages import ARRAYS, CONFIG, MASKS, MEMORY, topic_of
from qsd_flower.federation.order import Patience
from qsd_flower.federation.replies import Inbox
from qsd_flower.federation.roster import Roster
from qsd_flower.federation.waiting import lab_names
from qsd_flower.federation.wire import from_record, pack, unpack
from qsd_flower.learning.methods.method import Arrays
from qsd_flower.privacy import fixed_point, masks
from qsd_flower.privacy.masks import Group, Offer, Offers, Revealed, Stage, Standing

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Total:
    """With the `memories` of the labs that share theirs."""

    labs: list[int]
    arrays: Arrays
    memories: dict[int, bytes] = field(default_factory=dict)


class Adder:
    """A sum takes two trips while its group stays whole, since the last brings the next keys."""

    def __init__(self, roster: Roster, patience: Patience) -> None:
        self.roster, self.timeout = roster, patience.round_timeout
        self._standings: dict[int, tuple[str, Standing]] = {}  # with the node's session
        self._group, self._offers = Group(0, 0, {}), dict[int, Offer]()

    def add(
        self,
        request: Callable[[int], Message],
        labs: Collection[int],
        layout: fixed_point.Layout,
        inbox: Inbox,
        *,
        step: int,
        shares: int = 1,
    ) -> Total:
        """The sum of what the `labs` reply to their `request`, which hold `shares` of the noise.

        The requests must be alike. `inbox` knows the quorum, and tells of those who drop out.
        """
        labs = self._greet(labs, step, inbox)
        while True:
            group = self._agree(labs, shares, inbox)
            offers, self._offers = self._offers, {}
            keys = {lab: offer.key for lab, offer in offers.items()}
            requests = {lab: request(lab) for lab in group.labs}
            for lab, message in requests.items():
                sealed = {sender: offer.sealed[lab] for sender, offer in offers.items()}
                message.content[CONFIG][MASKS] = pack(Offers(keys, sealed))  # type: ignore[assignment]
            topic, size = topic_of(requests[group.labs[0]]), 1 + fixed_point.length(layout)
            replies = self._trip(requests, inbox, partial(_masked_reply, size=size))
            masked = {lab: words for lab, (words, _) in replies.items()}
            inbox.require(labs := sorted(masked))
            if len(labs) >= group.threshold:  # otherwise those who are left begin again
                break
        words = masks.unmask(masked, keys, self._open(group, labs, inbox), topic)
        if words[0] != len(labs):
            raise FederationError(f"{inbox.place}: the masks do not cancel, so a lab is faulty")
        inbox.close(labs)
        memories = {lab: memory for lab, (_, memory) in replies.items() if memory}
        return Total(labs, fixed_point.decode(words[1:], layout), memories)

    def _greet(self, labs: Collection[int], step: int, inbox: Inbox) -> list[int]:
        """The labs whose cards are known. A step that is resumed must have its old survivors."""
        sessions = {lab: self.roster.grid.session(self.roster.node_of[lab]) for lab in labs}
        new = [lab for lab in labs if self._standings.get(lab, (None,))[0] != sessions[lab]]
        for lab in new:
            self._standings.pop(lab, None)
        for lab, standing in self._stage(masks.Hello(), new, Standing, inbox).items():
            self._standings[lab] = sessions[lab], standing
        known = {lab: self._standings[lab][1] for lab in labs if lab in self._standings}
        for own in known.values():
            if own.step == step and own.bound:
                if not known.keys() >= set(own.bound):
                    raise FederationError(
                        f"{inbox.place} was summed over {lab_names(own.bound)} before it was "
                        "interrupted, and goes on only with all of them"
                    )
                return own.bound
        return list(known)

    def _agree(self, labs: Collection[int], shares: int, inbox: Inbox) -> Group:
        """A group of which every lab has made an offer."""
        while True:
            willing = self.roster.willing(labs)
            for lab in set(labs) - set(willing):
                fewest = self.roster.terms(lab).fewest
                inbox.drop([lab], f"it allows no sum over fewer than {fewest} labs")
            inbox.require(willing)
            terms = list(map(self.roster.terms, willing))
            colluders = max(own.colluders for own in terms)
            least = masks.least_threshold(len(willing), colluders)
            threshold = max(least, shares + colluders, *(own.fewest for own in terms))
            if threshold > len(willing):
                raise FederationError(
                    f"{inbox.place}: the noise of privacy.honest and the labs' colluders need "
                    f"{threshold} labs in a sum, and there are {len(willing)}"
                )
            cards = {lab: self._standings[lab][1].card for lab in willing}
            group = Group(self._group.serial, threshold, cards)
            if group == self._group and self._offers.keys() == cards.keys():
                return group
            serial = max(group.serial, *(self._standings[lab][1].serial for lab in willing))
            self._group = group = Group(serial + 1, threshold, cards)
            offers = self._stage(group, willing, Offer, inbox)
            self._offers = {lab: own for lab, own in offers.items() if _fits(own, group)}
            labs = list(self._offers)

    def _open(
        self, group: Group, survivors: list[int], inbox: Inbox
    ) -> dict[int, dict[int, bytes]]:
        """The shares that a threshold of labs reveal."""
        asked, signatures = survivors, dict[int, bytes]()
        if len(survivors) < len(group.cards):
            signatures = self._stage(masks.Confirm(group.serial, survivors), asked, bytes, inbox)
            asked = list(signatures)
        reveal = masks.Reveal(group.serial, survivors, signatures)
        revealed = self._stage(reveal, asked, Revealed, inbox)
        whole = [lab for lab, own in revealed.items() if own.shares.keys() == group.cards.keys()]
        if len(whole) < group.threshold:
            raise FederationError(
                f"{inbox.place}: {group.threshold} labs must stay to open the sum, and "
                f"{len(whole)} did{inbox.why}"
            )
        self._group = group.next()
        self._offers = {
            lab: own.next_offer
            for lab, own in revealed.items()
            if own.next_offer and _fits(own.next_offer, group)
        }
        return {lab: revealed[lab].shares for lab in whole[: group.threshold]}

    def _stage(
        self, stage: Stage, labs: Collection[int], kind: type[T], inbox: Inbox
    ) -> dict[int, T]:
        told: dict[str, Any] = {**self.roster.greeting, MASKS: pack(stage)}
        content, action = RecordDict({CONFIG: ConfigRecord(told)}), f"{MessageType.QUERY}.{MASKS}"
        requests = {lab: Message(content, self.roster.node_of[lab], action) for lab in labs}
        return self._trip(requests, inbox, lambda reply: unpack(reply.content[CONFIG][MASKS], kind))

    def _trip(
        self, requests: Mapping[int, Message], inbox: Inbox, read: Callable[[Message], T]
    ) -> dict[int, T]:
        if not requests:
            return {}
        asked = {self.roster.node_of[lab]: [lab] for lab in requests}
        group_id = next(iter(requests.values())).metadata.group_id
        replies = self.roster.grid.send_and_receive(requests.values(), timeout=self.timeout)
        answers = inbox.read(replies, asked, group_id, lambda reply, _labs: read(reply))
        answered = {asked[node][0]: answer for node, answer in answers.items()}
        for lab in requests.keys() - answered.keys():
            self._standings.pop(lab, None)
        return dict(sorted(answered.items()))


def _fits(offer: Offer, group: Group) -> bool:
    return offer.sealed.keys() == group.cards.keys()


def _masked_reply(reply: Message, size: int) -> tuple[Array, Any]:
    words = from_record(reply.content.array_records[ARRAYS])[MASKS]
    if (words.shape, words.dtype) != ((size,), np.uint64):
        raise FederationError(f"it must be {size:,} masked words")
    return words, reply.content.config_records.get(CONFIG, ConfigRecord()).get(MEMORY)
