"""A lab's answers in a run: its introduction, each round's reply, and the test."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from qsd_flower.errors import FederationError, Refusal
from qsd_flower.federation.client import LabClient
from qsd_flower.federation.guard import Guard, Release
from qsd_flower.federation.messages import ARRAYS, CONFIG, METRICS, SAMPLES, introduction_for
from qsd_flower.federation.replies import SHOTS, read_round
from qsd_flower.federation.trial import TEST, trial_noise
from qsd_flower.federation.wire import from_record, to_record
from qsd_flower.learning.methods.method import Arrays

ClientFor = Callable[[Message, Context], LabClient]
Handler = Callable[[Message, Context], Message]


def answer_runs(app: ClientApp, client_for: ClientFor, mods: Sequence[Any]) -> None:
    """The guard is the outermost mod, so the user's own see plain replies."""

    def guarding(release_for: Callable[[LabClient, Any], Release]) -> list[Any]:
        def guard(message: Message, context: Context, produce: Handler) -> Message:
            client = client_for(message, context)
            if client.policy.is_hosted:
                return produce(message, context)
            release = release_for(client, message.content[CONFIG])
            return Guard(client.policy, context, message).give(
                release, lambda: produce(message, context), is_simulated=client.is_simulated
            )

        return [guard, *mods]

    @app.query()
    def introduce(message: Message, context: Context) -> Message:
        client = client_for(message, context)
        if not client.policy.is_hosted:
            noise = client.protocol.noise(client.protocol.privacy.shares(client.protocol.clients))
            guard = Guard(client.policy, context, message)
            guard.admit(noise.spent if noise else None, is_simulated=client.is_simulated)
        return introduction_for(message, client.get_properties({}))

    @app.train(mods=guarding(_round))
    def train(message: Message, context: Context) -> Message:
        client = client_for(message, context)
        received = from_record(message.content.array_records[ARRAYS])
        config = {**message.content[CONFIG], "names": list(received)}
        with _counting_shots(client, context):
            arrays, samples, report = client.fit(list(received.values()), config)
        content = RecordDict(
            {
                ARRAYS: to_record(dict(zip(report.pop("names"), arrays, strict=True))),
                METRICS: MetricRecord({SAMPLES: samples}),
                CONFIG: ConfigRecord(report),
            }
        )
        return Message(content, reply_to=message)

    @app.train(TEST, mods=guarding(_test))
    def test(message: Message, context: Context) -> Message:
        client = client_for(message, context)
        with _counting_shots(client, context):
            received = from_record(message.content.array_records.get(ARRAYS, ArrayRecord()))
            tally = client.test(dict(message.content[CONFIG]), received)
        return Message(RecordDict({ARRAYS: to_record(tally)}), reply_to=message)


def _round(client: LabClient, config: Any) -> Release:
    protocol, round_, shares = client.protocol, config["server-round"], config["shares"]

    def summands(message: Message) -> Arrays:
        try:  # the server cannot check what it cannot see
            reply = read_round(message, protocol, client.labs.tolist(), protocol.sync_every)
        except FederationError as error:
            raise Refusal(str(error)) from None
        if not reply.steps or not protocol.learner.adds(protocol.task):
            raise Refusal("this lab has nothing to add in this round")
        added = protocol.learner.summands(protocol.task, reply.arrays, np.array([reply.steps]))
        if protocol.dropout and (present := client.present(dict(config))) is not None:
            added = protocol.dropout.summands(added, present)
        return added | {SHOTS: np.asarray(reply.shots)}

    noise = protocol.noise(shares)
    return Release(round_, noise.spent if noise else None, shares, summands=summands)


def _test(client: LabClient, config: Any) -> Release:
    noise = trial_noise(client.protocol, config["shares"])
    return Release(client.protocol.rounds + 1, noise.spent if noise else None, config["shares"])


@contextmanager
def _counting_shots(client: LabClient, context: Context) -> Iterator[None]:
    spent: Any = context.state.setdefault("shots", ConfigRecord())
    client.spent = spent.get(str(context.run_id), 0)
    try:
        yield
    finally:
        spent[str(context.run_id)] = client.spent
