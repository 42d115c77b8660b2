"""Sees a job through its queue, so that it is paid for once whatever is interrupted."""

import logging
import secrets
import time
from collections.abc import Callable
from typing import Any

import msgspec

from qsd_flower.arrays import Array
from qsd_flower.devices.journal import Journal
from qsd_flower.devices.queues import TAG_PREFIX, JobFailed, Queue, Work
from qsd_flower.errors import QsdError, one_line

ATTEMPTS = 3
RECONNECTIONS = 60
PAUSE_SECONDS = 5.0
log = logging.getLogger(__name__)


class Note(msgspec.Struct):
    """The `tag` is noted before a job is sent, and its `id` as soon as the service gives it."""

    tag: str = ""
    id: str = ""


class Ticket:
    """One piece of `work`, and what the `journal` knows of it under `name`."""

    def __init__(self, queue: Queue, work: Work, journal: Journal, name: str) -> None:
        self.queue, self.work, self.journal, self.name = queue, work, journal, name
        self.note = msgspec.json.decode(journal.read(f"{name}.job") or b"{}", type=Note)
        self.outcomes = journal.outcomes(name)
        self.job: Any = None

    def send(self) -> None:
        """Submit the job, unless that was done before."""
        if self.outcomes is None and self.job is None:
            self.job = self._earlier_job() or self._submit()
            if self.queue.keeps_jobs:
                self._note(Note(self.note.tag, self.job.job_id()))

    def collect(self) -> Array:
        """Outcomes (rows, shots). A job that fails is sent again."""
        failures = 0
        while self.outcomes is None:
            self.send()
            try:
                self.outcomes = self.queue.outcomes(self._wait(), self.work)
            except JobFailed as failure:
                self._forget()
                failures, name, cause = failures + 1, self.queue.name, one_line(failure)[:200]
                if failures == ATTEMPTS:
                    raise QsdError(f"a job on {name} failed {ATTEMPTS} times: {cause}") from None
                log.warning("a job on %s failed, and is sent again: %s", name, cause)
            else:
                self.journal.keep_outcomes(self.name, self.outcomes)
        return self.outcomes

    def _earlier_job(self) -> Any:
        if self.note.id and self.queue.keeps_jobs:
            if job := self._patiently(lambda: self.queue.retrieve(self.note.id)):
                return job
            raise QsdError(
                f"{self.queue.name} does not know job {self.note.id}; use the account that sent "
                f"it, or delete {self.name}.job under {self.journal.folder} to pay for it again"
            )
        return self._patiently(lambda: self.queue.find(self.note.tag)) if self.note.tag else None

    def _submit(self) -> Any:
        if self.queue.finds_tags and not self.note.tag:
            self._note(Note(TAG_PREFIX + secrets.token_hex(12)))
        for _ in range(ATTEMPTS):
            try:
                return self.queue.submit(self.work, self.note.tag)
            except Exception as error:
                cause = one_line(error)
            # Only the reply may have been lost, so no second job goes out unless a search can tell.
            if not self.queue.finds_tags:
                break
            time.sleep(PAUSE_SECONDS)
            if job := self._earlier_job():
                return job
        raise QsdError(f"{self.queue.name} did not take a job: {cause:.200}")

    def _wait(self) -> Any:
        while (result := self._patiently(self._result)) is None:
            time.sleep(PAUSE_SECONDS)
        return result

    def _result(self) -> Any:
        """None if the wait broke off. Only the job's own status says that it has failed."""
        try:
            if (result := self.job.result()) is None:
                raise ConnectionError("the result was empty")
        except Exception as error:
            status = self.job.status()
            status = getattr(status, "name", status)
            if status == "ERROR":
                raise JobFailed(str(error)) from None
            if status == "CANCELLED":  # somebody meant that, so it is not sent again unasked
                cancelled = f"job {self.job.job_id()} on {self.queue.name} was cancelled"
                self._forget()
                raise QsdError(f"{cancelled}; resuming the run sends it again") from None
            if status == "DONE":
                raise ConnectionError(one_line(error)) from None
            return None
        return result

    def _patiently(self, ask: Callable[[], Any]) -> Any:
        for tries in range(RECONNECTIONS):
            try:
                return ask()
            except QsdError:
                raise
            except Exception as error:
                cause = one_line(error)[:200]
            if not tries:
                log.warning("no answer from %s, so asking again: %s", self.queue.name, cause)
            time.sleep(PAUSE_SECONDS)
        job = self.note.id or self.note.tag
        kept = f" about job {job}, which is left to be collected" if job else ""
        raise QsdError(f"no answer from {self.queue.name}{kept}: {cause}")

    def _note(self, note: Note) -> None:
        if note != self.note:
            self.note = note
            self.journal.write(f"{self.name}.job", msgspec.json.encode(note))

    def _forget(self) -> None:
        self.job = None
        self._note(Note())
