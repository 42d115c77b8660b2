"""Why the server does not admit a lab, in words for the lab's own log."""

import logging
import time
from datetime import datetime
from email.utils import parsedate_to_datetime

import httpx

STALE_SECONDS = 25  # by then the server has dropped an earlier process with the same key
REPEAT_SECONDS = 300
CLOCK_SLACK = 3  # a Date header has whole seconds, and may be a second old
log = logging.getLogger(__name__)


class Refusals:
    """Tells each reason when it arises, and again now and then."""

    def __init__(self) -> None:
        self._told: dict[str, float] = {}
        self._key_refused_since: float | None = None

    def explain(self, error: httpx.HTTPError, now: datetime, *, is_joining: bool) -> bool:
        """Whether `error` is the lab's clock or key, in which case it should try again."""
        if not isinstance(error, httpx.HTTPStatusError):
            if "is not yet valid" not in str(error) and "has expired" not in str(error):
                return False
            self._tell(
                "certificate",
                "this lab's clock is off, or the server's certificate is out of date: it is not "
                f"valid at {now:%Y-%m-%d %H:%M} UTC",
            )
            return True
        status, date = error.response.status_code, error.response.headers.get("date")
        if status not in (httpx.codes.UNAUTHORIZED, httpx.codes.PRECONDITION_FAILED):
            return False
        # The server checks the time first, and answers 401. It allows more behind than ahead.
        ahead = (now - parsedate_to_datetime(date)).total_seconds() if date else 0
        is_off = abs(ahead) > CLOCK_SLACK and (is_joining or not -300 < ahead < 0)
        if status == httpx.codes.UNAUTHORIZED and is_off:
            way = "ahead of" if ahead > 0 else "behind"
            self._tell(
                way,
                f"this lab's clock is off: it is about {abs(ahead):,.0f} s {way} the server's; "
                "set it right",
            )
        elif is_joining:
            self._tell_of_key()
        return True

    def _tell_of_key(self) -> None:
        """The server gives one answer for a key that is unknown and for one that is in use."""
        self._key_refused_since = self._key_refused_since or time.monotonic()
        if time.monotonic() - self._key_refused_since < STALE_SECONDS:
            self._tell("early", "not admitted yet, as is usual for 20 s after a restart")
        else:
            self._tell(
                "key",
                "this lab's key is refused: the server has not registered node.key, or another "
                "node is using it; ask the operator",
            )

    def _tell(self, reason: str, text: str) -> None:
        if time.monotonic() > self._told.get(reason, float("-inf")) + REPEAT_SECONDS:
            self._told[reason] = time.monotonic()
            log.warning("%s. Trying again.", text)
