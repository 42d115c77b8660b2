"""The one Flower strategy: FedAvg whose average is the method's."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MessageType, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg

from qsd_flower.arrays import Array, chunks, keyed_rng
from qsd_flower.errors import FederationError, QsdError
from qsd_flower.federation.memory import memory_for, remember
from qsd_flower.federation.messages import ARRAYS, CONFIG, MEMORY, SAMPLES, briefing_for
from qsd_flower.federation.notices import REAL_SHOTS_BEGIN
from qsd_flower.federation.order import Notice, Train
from qsd_flower.federation.replies import SHOTS, Inbox, RoundReply, join, read_round
from qsd_flower.federation.roster import Roster
from qsd_flower.federation.schedule import Schedule, enough
from qsd_flower.federation.summing import Adder
from qsd_flower.federation.waiting import lab_names
from qsd_flower.federation.wire import from_record, pack, to_record
from qsd_flower.learning.methods.method import Arrays, Format, Learned, Replies
from qsd_flower.learning.protocol import steps_in_round
from qsd_flower.privacy.fixed_point import exact_total

SUMMANDS_AT_ONCE = 1 << 18


class MeasurementFedAvg(FedAvg):
    """Asks labs by name, drops replies that are unfit, and aggregates the rest in lab order.

    Flower's global arrays are the method's instructions, so Flower's wrappers act on what the labs
    get. `round`, `state`, `shots`, the labs' `memory` and the last round in which each `counted`
    are all that a checkpoint needs.
    """

    def __init__(self, order: Train, roster: Roster) -> None:
        super().__init__(weighted_by_key=SAMPLES, arrayrecord_key=ARRAYS, configrecord_key=CONFIG)
        self.fraction_evaluate = 0.0  # a lab's samples are too few to spend on scoring
        protocol, population = order.protocol, order.world.population
        self.protocol, self.population = protocol, population
        self.method, self.task = protocol.learner, protocol.task
        self.priors = np.array(population.priors) if order.declares_priors else None
        self.schedule = Schedule(protocol, order.participation, population.seed)
        self.roster, self.patience = roster, order.patience
        self.briefing = cache(lambda needs: pack(briefing_for(needs, order.world)))
        self.round = 0
        self.state = self.method.start(self.task, keyed_rng(population.seed, "server"))
        self.shots: Array = np.zeros(self.task.repeats, np.uint64)
        self.memory = self.method.fresh_memory(self.task, self.task.clients)
        self.counted = np.zeros(self.task.clients, int)
        self.took_part = np.zeros(0, int)
        self.adder = Adder(roster, order.patience)
        self._inbox = Inbox("", [], 0, roster.emit)
        self._arrays, self._config = ArrayRecord(), ConfigRecord()
        self._asked: dict[int, list[int]] = {}  # by node
        self._each_own = False
        self._must_announce = not roster.is_in_process

    def instructions(self) -> ArrayRecord:
        """The global arrays for the next round."""
        arrays = self.method.instruct(self.task, self.state)
        name, lengths = type(self.method).__name__, {(1,), (self.task.clients,)}
        if not isinstance(arrays, dict):
            raise QsdError(f"{name}.instruct must return a dict of arrays")
        for key in (key for key, array in arrays.items() if np.shape(array)[:1] not in lengths):
            raise QsdError(
                f"{name}.instruct: {key!r} must have shape (1, ...) or ({self.task.clients}, ...), "
                f"got {np.shape(arrays[key])}"
            )
        self._each_own = any(len(array) > 1 for array in arrays.values())
        return to_record(arrays)

    @property
    def sees_what_is_learned(self) -> bool:
        """It does not if labs have personal measurements, and one keeps its memory."""
        nodes = self.roster.introductions.values()
        return not (self.method.is_personal and any(node.keeps_memory for node in nodes))

    def learned(self) -> Learned:
        """Each lab's own measurement if that can be seen, and else the common one."""
        if self.method.is_personal and self.sees_what_is_learned:
            received = self.method.instruct(self.task, self.state) | self.memory
            return self.method.personal(self.task, received)
        return self.method.learned(self.task, self.state)

    @property
    def is_masked(self) -> bool:
        wants_masks = self.protocol.privacy.masks and not self.roster.hosts_all
        return wants_masks and self.method.adds(self.task)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """A masked round takes several trips, which `aggregate_train` makes."""
        self.round += 1  # Flower's own count starts again after a resume
        wanted = self._wanted()
        needed = enough(self.patience.quorum, len(wanted)) if wanted else 0
        self._inbox = Inbox(f"round {self.round}", wanted, needed, self.roster.emit)
        self._asked = self.roster.gather(wanted, needed, hope_for_all=False)
        self._arrays, self._config = arrays, config
        introductions = self.roster.introductions
        if self._must_announce and not all(introductions[node].is_exact for node in self._asked):
            self._must_announce = False
            self.roster.emit(REAL_SHOTS_BEGIN)
        if self.is_masked:
            return []
        whole = from_record(arrays) if self._each_own else {}
        return [self._request(node, whole) for node in self._asked]

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        self.took_part = np.zeros(0, int)
        if gathered := self._masked_sum() if self.is_masked else self._gather(replies):
            joined, shots = gathered
            self.took_part, self.shots = joined.labs, self.shots + shots
            self.counted[joined.labs] = self.round
            self.state = self.method.aggregate(self.task, self.state, joined, self.priors)
        return self.instructions(), None

    def present(self, labs: Array) -> Array | None:
        """With dropout, the repeats of this round that each of `labs` is in: (labs, repeats)."""
        if not self.protocol.has_dropout:
            return None
        stays = np.zeros(self.task.clients, bool)
        for node in self.roster.introductions.values():
            stays[node.labs] = not node.is_simulated
        return self.population.present(self.round, labs, self.task.repeats) | stays[labs, None]

    def _wanted(self) -> list[int]:
        """A lab with no samples left would hide nobody, so a masked sum leaves it out."""
        labs = self.schedule.labs(self.round)
        if not self.is_masked:
            return labs
        able = [lab for lab in labs if self._steps(lab)]
        if left_out := {*able} - {*(willing := self.roster.willing(able))}:
            text = (
                f"round {self.round} has too few labs for the sums that {lab_names(left_out)} allow"
            )
            if not willing and not self.shots.any():
                raise FederationError(f"{text}; see min_labs and share_replies in node.toml")
            self.roster.emit(Notice(text))
        return willing

    def _steps(self, lab: int) -> int:
        introduction = self.roster.introductions.get(self.roster.node_of.get(lab, -1))
        own = introduction.samples if introduction else None
        asked = int(self.protocol.samples_of_labs[lab])
        return int(steps_in_round(min(own or asked, asked), self.protocol.sync_every, self.round))

    @property
    def _shares(self) -> int:
        return self.protocol.privacy.shares(len(self._inbox.wanted))

    def _request(self, node: int, whole: Arrays) -> Message:
        """`whole` has the instructions, if they differ from lab to lab."""
        labs, told = self._asked[node], {**self._config, **self.greeting_for(node)}
        told |= {"server-round": self.round, "shares": self._shares}
        if len(labs) < len(self.roster.introductions[node].labs):
            told["labs"] = labs
        told |= self.reminder(node, labs)
        own = {name: array[labs] if len(array) > 1 else array for name, array in whole.items()}
        arrays = to_record(own) if own else self._arrays
        content = RecordDict({ARRAYS: arrays, CONFIG: ConfigRecord(told)})
        return Message(content, node, MessageType.TRAIN, group_id=str(self.round))

    def reminder(self, node: int, labs: list[int]) -> dict[str, Any]:
        """Their memory; or, for a lab that keeps its own, the round that it is to go on from."""
        if not self.memory:
            return {}
        if self.roster.introductions[node].keeps_memory:
            return {MEMORY: int(self.counted[labs[0]])}
        return {MEMORY: memory_for(self.memory, labs)}

    def greeting_for(self, node: int) -> dict[str, Any]:
        needs = self.roster.introductions[node].needs
        briefing = {} if needs == "nothing" else {"briefing": self.briefing(needs)}
        return self.roster.greeting | briefing

    def _gather(self, messages: Iterable[Message]) -> tuple[Replies, Array] | None:
        def read(message: Message, labs: list[int]) -> RoundReply:
            steps = int(self.schedule.steps(self.round, labs[0]))
            return read_round(message, self.protocol, labs, steps)

        accepted = self._inbox.read(messages, self._asked, str(self.round), read).values()
        self._inbox.close([lab for reply in accepted for lab in reply.labs])
        if not (
            used := sorted((one for one in accepted if one.steps), key=lambda one: one.labs[0])
        ):
            return None
        for reply in used if self.memory else ():
            remember(self.memory, reply.labs, reply.memory or pack({}))
        replies, shots = join(used), np.asarray(sum(reply.shots for reply in used))
        present = self.present(replies.labs)
        if not self.method.adds(self.task):
            return replace(replies, present=present), shots
        return self._added(replies.labs, replies.samples, self._totals(replies, present)), shots

    def _totals(self, replies: Replies, present: Array | None) -> Arrays:
        """A few labs at a time, since a summand may be far larger than its reply."""

        def summands(labs: slice) -> Arrays:
            arrays = {name: array[labs] for name, array in replies.arrays.items()}
            added = self.method.summands(self.task, arrays, replies.samples[labs])
            if self.protocol.dropout and present is not None:
                return self.protocol.dropout.summands(added, present[labs])
            return added

        totals: Arrays = {}
        size = sum(array.size for array in summands(slice(1)).values())
        for labs in chunks(len(replies.labs), size, SUMMANDS_AT_ONCE):
            for name, array in summands(labs).items():
                totals[name] = totals.get(name, 0) + exact_total(array)
        return totals

    def _masked_sum(self) -> tuple[Replies, Array] | None:
        if not self._asked:
            return None
        if self._each_own:
            raise QsdError(f"{type(self.method).__name__} adds, so its labs need like instructions")
        blank = self.method.summands(self.task, self.protocol.blank_reply(1), np.ones(1, int))
        layout: Format = {name: (array.shape[1:], array.dtype) for name, array in blank.items()}
        total = self.adder.add(
            lambda lab: self._request(self.roster.node_of[lab], {}),
            [lab for (lab,) in self._asked.values()],
            layout | {SHOTS: (self.shots.shape, np.uint64)},
            self._inbox,
            step=self.round,
            shares=self._shares,
        )
        for lab, memory in total.memories.items():
            remember(self.memory, [lab], memory)
        shots = total.arrays.pop(SHOTS).astype(np.uint64)
        samples = np.array(list(map(self._steps, total.labs)))
        return self._added(np.array(total.labs), samples, total.arrays), shots

    def _added(self, labs: Array, samples: Array, totals: Arrays) -> Replies:
        noise = self.protocol.noise(self._shares)
        return Replies(labs, samples, {}, totals, noise.variance * len(labs) if noise else 0.0)
