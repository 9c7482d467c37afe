"""Claims tasks and runs their handlers, in both modes."""

import logging
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from task_queue import db, registry, sql, wakeup
from task_queue.leases import CRASHED, MAX_CRASHES, SUSPECT_AFTER, Lease, LeaseKeeper, fence
from task_queue.models import Rank, Task
from task_queue.registry import Handler, Mode
from task_queue.retry import RetryPolicy
from task_queue.timings import DONE, FAILED, RETRIED, Timings

logger = logging.getLogger(__name__)

# A transactional task is claimed first and locked after, so that a crash leaves a trace and can be counted.
# Its lease only has to bridge the two statements; from then on the row lock guards it.
LOCK_SECONDS = 1.0

_current: ContextVar[Lease] = ContextVar("lease")


class LeaseLost(Exception):
    """The task now belongs to another worker."""


@contextmanager
def fenced() -> Iterator[None]:
    """In a handler: a transaction that begins only while this worker holds the task, and keeps others from it."""
    lease = _current.get(None)
    if lease is None:
        raise RuntimeError("fenced() works only inside a task's handler")
    with db.watched_transaction():
        if not db.rows(sql.LOCK, **fence([lease])):
            raise LeaseLost
        yield


@dataclass(slots=True)
class Claim:
    lease: Lease
    name: str
    payload: str
    rank: int
    attempts: int
    rescues: int
    crashes: int
    seconds: float = 0.0


class TaskRunner:
    """Shared by a process's task threads."""

    def __init__(self, stop: threading.Event | None = None) -> None:
        self.leases = LeaseKeeper(Task._meta.db_table, Task.State.RUNNING, wakeup.TASKS)
        self.timings = Timings()
        self._stop = stop or threading.Event()
        self._sleepers: list[threading.Event] = []
        self._one_suspect = threading.Lock()

    def start(self, threads: int, ranks: Sequence[int] = tuple(Rank.values)) -> list[threading.Thread]:
        """Start `threads` threads, and one more that is kept for the most urgent of `ranks`."""
        lanes = [ranks] * threads + [ranks[:1]]
        return [self._start_thread(f"tasks-{number}", lane) for number, lane in enumerate(lanes)]

    def wake(self) -> None:
        for sleeper in self._sleepers:
            sleeper.set()

    def _start_thread(self, name: str, ranks: Sequence[int]) -> threading.Thread:
        woken = threading.Event()
        self._sleepers.append(woken)

        def step() -> None:
            woken.clear()
            if not self.run_next(ranks) and not self._stop.is_set():
                woken.wait(settings.POLL_SECONDS)

        return db.start_thread(name, step, self._stop)

    def run_next(self, ranks: Sequence[int] = tuple(Rank.values)) -> int:
        """Run the most urgent due task, or a batch of its kind. Returns how many were claimed."""
        claims = _claim(sql.CLAIM_NEXT, ranks=list(ranks))
        if not claims:
            return 0
        first = claims[0]
        handler = registry.handlers.get(first.name)
        if handler is None:
            # Retried, since during an upgrade another worker may know it.
            self._record_failure(first, RetryPolicy(), f"No handler is registered for the task {first.name!r}.")
        elif first.crashes >= MAX_CRASHES:
            db.execute(sql.GIVE_UP, id=first.lease.id, lease=first.lease.number, error=CRASHED, spent=first.crashes)
            self.timings.note(first.name, FAILED, 0)
        elif first.rescues >= SUSPECT_AFTER:
            self._run_suspect(handler, first)
        else:
            if handler.batch > 1:
                more = {"name": first.name, "rank": first.rank, "limit": handler.batch - 1}
                claims += _claim(sql.CLAIM_MORE, suspect_after=SUSPECT_AFTER, **more)
            self._run(handler, claims)
        return len(claims)

    def _run_suspect(self, handler: Handler, claim: Claim) -> None:
        """One suspect at a time, so that a crash is laid at the right door."""
        with self._renewing([claim]), self._one_suspect:
            if self.leases.blame(claim.lease, claim.crashes):
                self._run(handler, [claim])

    def _run(self, handler: Handler, claims: list[Claim]) -> None:
        if handler.mode is Mode.TRANSACTIONAL:
            self._run_transactional(handler, claims)
        else:
            with self._renewing(claims):
                self._run_leased(handler, claims)

    @contextmanager
    def _renewing(self, claims: list[Claim]) -> Iterator[None]:
        leases = [claim.lease for claim in claims]
        self.leases.hold(leases)
        try:
            yield
        finally:
            self.leases.drop(leases)

    def _run_transactional(self, handler: Handler, claims: list[Claim]) -> None:
        leases = fence([claim.lease for claim in claims])
        try:
            with db.watched_transaction():
                locked = {task_id for (task_id,) in db.rows(sql.LOCK, **leases)}
                for claim in claims:
                    if claim.lease.id in locked:
                        _call(handler, claim)
                db.execute(sql.FINISH, **leases)
        except (Exception, SystemExit):
            if len(claims) == 1:
                self._record_failure(claims[0], handler.retry, _describe_error())
            else:  # All of it was rolled back: find the culprit by running them one by one.
                for claim in claims:
                    self._run_transactional(handler, [claim])
        else:
            for claim in claims:
                if claim.lease.id in locked:
                    self.timings.note(claim.name, DONE, claim.seconds)

    def _run_leased(self, handler: Handler, claims: list[Claim]) -> None:
        done, unstarted = [], []
        for claim in claims:
            if self._stop.is_set() or not claim.lease.is_live:
                unstarted.append(claim.lease)
                continue
            try:
                _call(handler, claim)
            except (Exception, SystemExit):
                self._record_failure(claim, handler.retry, _describe_error())
            else:
                done.append(claim.lease)
                self.timings.note(claim.name, DONE, claim.seconds)
        if done:
            db.persist(lambda: db.execute(sql.FINISH, **fence(done)))
        self.leases.release(unstarted)

    def _record_failure(self, claim: Claim, retry: RetryPolicy, error: str) -> None:
        failures, ids = claim.attempts + 1, {"task": claim.name, "task_id": claim.lease.id}
        row = {"id": claim.lease.id, "lease": claim.lease.number, "error": error}
        logger.warning("The task failed, attempt %d of %d", failures, retry.attempts, extra=ids)
        self.timings.note(claim.name, FAILED if failures >= retry.attempts else RETRIED, claim.seconds)
        if failures >= retry.attempts:
            db.persist(lambda: db.execute(sql.GIVE_UP, spent=1, **row))
        else:
            db.persist(lambda: db.execute(sql.RETRY_LATER, pause=retry.pause(failures), **row))


def _claim(statement: str, **params: Any) -> list[Claim]:
    started = time.monotonic()
    claimed = db.rows(
        statement,
        transactional=[name for name, handler in registry.handlers.items() if handler.mode is Mode.TRANSACTIONAL],
        lock_seconds=min(LOCK_SECONDS, settings.LEASE_SECONDS),
        lease_seconds=settings.LEASE_SECONDS,
        **params,
    )
    return [Claim(Lease(task_id, number, started), *rest) for task_id, number, *rest in sorted(claimed)]


def _call(handler: Handler, claim: Claim) -> None:
    token, started = _current.set(claim.lease), time.monotonic()
    try:
        handler.run(claim.payload)
    finally:
        _current.reset(token)
        claim.seconds = time.monotonic() - started


def _describe_error() -> str:
    return db.storable(traceback.format_exc()[-8000:], 8000)
