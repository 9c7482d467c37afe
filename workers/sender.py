"""One connection to one provider: takes a message, sends it, and waits until its outcome is committed."""

import logging
import threading
import time

from mailings.rendering import TemplateError
from transports.base import Message, Result, Verdict
from transports.providers import open_transport
from workers import outcomes
from workers.breaker import Breaker
from workers.jobs import Job
from workers.lane import Lane
from workers.outcomes import Outcome
from workers.recorder import Recorder

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.25
IDLE_SECONDS = 30  # Then the connection is closed.
STALE_SECONDS = 10  # A message prepared longer ago than this goes back, to pass the gates again.


class Sender:
    def __init__(self, lane: Lane, breaker: Breaker, number: int, recorder: Recorder, stop: threading.Event) -> None:
        self._lane, self._breaker, self._number, self._recorder, self._stop = lane, breaker, number, recorder, stop
        self._preferred = lane.breakers[: lane.breakers.index(breaker)]
        self._transport = open_transport(breaker.provider)
        self._used_at: float | None = None

    def step(self) -> None:
        if not self._has_turn():
            self.close()
            self._stop.wait(TICK_SECONDS)
        elif job := self._lane.outbox.take(TICK_SECONDS):
            self._send(job)
        elif self._used_at is not None and time.monotonic() - self._used_at > IDLE_SECONDS:
            self.close()

    def close(self) -> None:
        if self._used_at is not None:
            self._used_at = None
            self._transport.close()

    def _has_turn(self) -> bool:
        return self._breaker.allows(self._number) and all(breaker.is_broken for breaker in self._preferred)

    def _send(self, job: Job) -> None:
        started = self._used_at = time.monotonic()
        if job.compose is None or not job.lease.is_live or started - job.prepared_at > STALE_SECONDS:
            self._recorder.release([job])
            return
        try:
            # Here and not with its batch: rendering hundreds in a row kept every other thread from the GIL.
            message = job.compose()
        except TemplateError as error:
            self._recorder.record([Outcome(job, "failed", "render_error", str(error))])
            return
        result = self._call_transport(message)
        if result.verdict is Verdict.BROKEN:
            self._breaker.failed(self._number, result)
            self._recorder.record(self._lane.offer([job]))
            return
        if self._breaker.succeeded(self._number):
            self._lane.on_room()
        self._recorder.record([outcomes.of_send(job, self._breaker.provider.name, result)])
        self._lane.note_pace(time.monotonic() - started)

    def _call_transport(self, message: Message) -> Result:
        try:
            return self._transport.send(message)
        except Exception as error:
            logger.exception(
                "The transport of %s failed on delivery %d", self._breaker.provider.name, message.delivery_id
            )
            return Result(Verdict.UNKNOWN, f"The transport raised {type(error).__name__}; see the worker's log.")
