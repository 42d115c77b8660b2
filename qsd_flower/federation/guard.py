"""The gate through which data leaves a deployed lab: once, within its budget, and masked."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from flwr.app import ConfigRecord, Context, Message, MessageType, MetricRecord, RecordDict

from qsd_flower.devices.journal import Journal
from qsd_flower.errors import Refusal
from qsd_flower.federation.messages import ARRAYS, CONFIG, COUNTS, MASKS, MEMORY, METRICS, topic_of
from qsd_flower.federation.policy import LabPolicy
from qsd_flower.federation.waiting import lab_names
from qsd_flower.federation.wire import from_record, pack, to_record, unpack
from qsd_flower.files import write_text
from qsd_flower.learning.methods.method import Arrays
from qsd_flower.privacy.fixed_point import encode
from qsd_flower.privacy.identity import own_secret
from qsd_flower.privacy.masks import Confirm, Group, Hello, Offers, Stage, Standing
from qsd_flower.privacy.member import Member
from qsd_flower.privacy.noise import Spent
from qsd_flower.privacy.primitives import digest

SESSION = "session"
FIT = f"{MessageType.TRAIN}.{COUNTS}"


def arrays_of(reply: Message) -> Arrays:
    return from_record(reply.content.array_records[ARRAYS])


@dataclass(frozen=True)
class Release:
    """A run's releases have rising `step`s. Each uses other samples, so it has `spent` only once.

    This lab's noise is one of `shares`. Data that outlasts the run has a `subject`, its digest.
    """

    step: int
    spent: Spent | None = None
    shares: int = 1
    subject: str = ""
    summands: Callable[[Message], Arrays] = arrays_of


class _Given(msgspec.Struct):
    """The latest release, as it was before masks. It is `bound` to the labs summed with it."""

    step: int = 0
    topic: bytes = b""
    subject: str = ""
    records: tuple[dict[str, np.ndarray], dict[str, Any], dict[str, Any]] = ({}, {}, {})
    bound: list[int] = []
    recalled: Any = None  # the memory that it began from


class _Session(msgspec.Struct):
    """`paid` is for one `protocol`. The `last` stage's answer is kept, in case it goes astray."""

    member: Member
    is_simulated: bool
    given: _Given = msgspec.field(default_factory=_Given)
    protocol: bytes = b""
    paid: tuple[float, float] = (0.0, 0.0)
    last: tuple[bytes, bytes] = (b"", b"")


class Guard:
    """For one message. Unless the lab `is_simulated`, what it remembers outlasts a restart."""

    def __init__(self, policy: LabPolicy, context: Context, message: Message) -> None:
        self.policy, self.context, self.message = policy, context, message
        self.config: dict[str, Any] = dict(message.content[CONFIG])
        self.run = self.config["run"]
        self.journal = Journal.of(policy.state, policy.partition_id, self.run)

    def admit(self, spent: Spent | None, *, is_simulated: bool = False) -> None:
        """Refuse, when the server greets the lab, a run that its budget does not cover."""
        self._due(self._load(is_simulated), spent)

    def give(
        self, release: Release, produce: Callable[[], Message], *, is_simulated: bool = False
    ) -> Message:
        """The reply to a request for data, of which `produce` makes the plain one."""
        session, is_masked = self._load(is_simulated), MASKS in self.config
        if is_masked:
            self._check_group(session, release)
        else:
            self.policy.require_sharing("its own reply", is_simulated=is_simulated)
            if release.shares > 1:
                raise Refusal("with no mask, a lab must add all of the noise")
        self._due(session, release.spent)
        keeps_memory = not self.policy.shares(is_simulated=is_simulated)
        if keeps_memory:
            self._recall(session)
        if not (is_masked or release.spent):
            return produce()
        reply = self._once(session, release, produce)
        if is_masked and not reply.has_error():
            arrays, member = release.summands(reply), session.member
            # A leading 1 lets the server tell that the masks have cancelled.
            words = np.append(np.uint64(1), encode(arrays, len(member.open_sum.group.cards)))
            masked = member.mask(words, unpack(self.config[MASKS], Offers), session.given.topic)
            content = RecordDict({ARRAYS: to_record({MASKS: masked})})
            if not keeps_memory and (memory := session.given.records[2].get(MEMORY)):
                content[CONFIG] = ConfigRecord({MEMORY: memory})
            reply = Message(content, reply_to=self.message)
        self._save(session)
        return reply

    def answer(self, *, is_simulated: bool = False) -> Message:
        """The reply to a stage of secure aggregation."""
        session, asked = self._load(is_simulated), self.config[MASKS]
        stage: Stage = unpack(asked, Stage)
        if isinstance(stage, Hello) or session.last[0] != digest(asked):
            session.last = digest(asked), pack(self._advance(session, stage))
            self._save(session)
        record = ConfigRecord({MASKS: session.last[1]})
        return Message(RecordDict({CONFIG: record}), reply_to=self.message)

    def _recall(self, session: _Session) -> None:
        """Put the lab's own memory into the request. A reply that did not count leaves none."""
        told, given = self.message.content.config_records[CONFIG], session.given
        did_count = told.pop(MEMORY, None) == given.step
        if memory := given.records[2].get(MEMORY) if did_count else given.recalled:
            told[MEMORY] = memory

    def _advance(self, session: _Session, stage: Stage) -> Any:
        member, given = session.member, session.given
        if isinstance(stage, Hello):
            return Standing(member.card(), member.serial, given.step, given.bound)
        if isinstance(stage, Group):
            terms = self.policy.terms(is_simulated=session.is_simulated)
            return member.offer(stage, terms, self.policy.pinned)
        # Another run may have summed the same subject since this one was masked.
        if (bound := given.bound or self._recorded(given.subject)) not in ([], stage.survivors):
            raise _second_sum(bound, self._record(given.subject))
        answer = member.confirm(stage) if isinstance(stage, Confirm) else member.reveal(stage)
        given.bound = stage.survivors
        if given.subject and (record := self._record(given.subject)):
            record.parent.mkdir(parents=True, exist_ok=True)
            write_text(record, " ".join(map(str, given.bound)))
        return answer

    def _check_group(self, session: _Session, release: Release) -> None:
        group, bound = session.member.open_sum.group, self._bound(session, release)
        if bound not in ([], group.labs):
            raise _second_sum(bound, self._record(release.subject))
        if release.spent and group.threshold - self.policy.colluders < release.shares:
            raise Refusal(
                f"the noise is cut into {release.shares} shares, and a sum could hold only "
                f"{group.threshold - self.policy.colluders} that no colluder knows"
            )

    def _bound(self, session: _Session, release: Release) -> list[int]:
        if release.step == session.given.step and session.given.bound:
            return session.given.bound
        return [] if release.spent else self._recorded(release.subject)

    def _recorded(self, subject: str) -> list[int]:
        record = self._record(subject)
        return list(map(int, record.read_text().split())) if record and record.exists() else []

    def _once(self, session: _Session, release: Release, produce: Callable[[], Message]) -> Message:
        given, topic = session.given, topic_of(self.message)
        protocol = digest(self.config.get("protocol"), self.message.metadata.message_type == FIT)
        if (release.step, topic) != (given.step, given.topic):
            if release.step <= given.step or session.protocol not in (b"", protocol):
                raise Refusal("the server asks twice for the same samples")
            if (reply := produce()).has_error():
                return reply
            if (due := self._due(session, release.spent)) and (ledger := self.policy.ledger()):
                ledger.charge(due)
                session.paid = session.paid[0] + due.epsilon, session.paid[1] + due.delta
            content = reply.content
            records = (
                arrays_of(reply),
                dict(content.get(METRICS, {})),
                dict(content.get(CONFIG, {})),
            )
            subject = "" if release.spent else release.subject
            bound, recalled = (
                self._bound(session, release),
                self.message.content[CONFIG].get(MEMORY),
            )
            session.given = _Given(release.step, topic, subject, records, bound, recalled)
            session.protocol = protocol
        arrays, metrics, config = session.given.records
        kept = {
            ARRAYS: to_record(arrays),
            METRICS: MetricRecord(metrics),
            CONFIG: ConfigRecord(config),
        }
        return Message(RecordDict(kept), reply_to=self.message)  # type: ignore[arg-type]

    def _due(self, session: _Session, spent: Spent | None) -> Spent | None:
        """What this run has yet to pay of `spent`. A budget that does not cover it refuses."""
        due = spent and Spent(*np.subtract(spent, session.paid).clip(0).tolist())
        if ledger := self.policy.ledger():
            ledger.check(due)
        return due if due and any(due) else None

    def _record(self, subject: str) -> Path | None:
        if not (subject and self.policy.state) or self.policy.shares(is_simulated=False):
            return None
        return Path(self.policy.state, "sums", subject)

    def _load(self, is_simulated: bool) -> _Session:
        kept: Any = self.context.state.config_records.get(SESSION, ConfigRecord()).get(SESSION)
        for packed in filter(None, [self.journal.read(SESSION), kept]):
            if (session := unpack(packed, _Session)).member.run == self.run:
                if session.is_simulated != is_simulated:
                    raise Refusal("the server has changed the run's device")
                return session
        identity = own_secret(Path(self.policy.mask_key))
        return _Session(Member(self.policy.partition_id, self.run, identity), is_simulated)

    def _save(self, session: _Session) -> None:
        if self.journal.folder and not session.is_simulated:
            self.journal.write(SESSION, pack(session))
        else:
            self.context.state[SESSION] = ConfigRecord({SESSION: pack(session)})


def _second_sum(labs: list[int], record: Path | None = None) -> Refusal:
    cure = f"; to allow that, the lab deletes {record}" if record else ""
    return Refusal(
        f"this data was summed over {lab_names(labs)}, and a sum over other labs would show the "
        f"difference{cure}"
    )
