"""Commits the outcomes of all of a process's threads together, in one statement at a time."""

import logging
import queue
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
from django.db import DatabaseError

from task_queue import db
from task_queue.leases import LeaseKeeper
from task_queue.prepared import Prepared
from workers import sql
from workers.jobs import Job
from workers.lane import Lane
from workers.outcomes import Outcome

logger = logging.getLogger(__name__)

_RECORD = Prepared(sql.RECORD)


@dataclass(slots=True)
class _Request:
    outcomes: Sequence[Outcome]
    releases: Sequence[Job]
    committed: threading.Lock = field(default_factory=threading.Lock)


class Recorder:
    """Every claimed job leaves the worker through here."""

    def __init__(self, leases: LeaseKeeper, lanes: Mapping[str, Lane]) -> None:
        self._leases = leases
        self._lanes = lanes
        self._requests: queue.SimpleQueue[_Request] = queue.SimpleQueue()

    def record(self, outcomes: Sequence[Outcome]) -> None:
        """Returns once they are committed. A sender that waits for this has at most one message to repeat."""
        if outcomes:
            self._wait_for(_Request(outcomes, ()))

    def release(self, jobs: Sequence[Job]) -> None:
        """Hand jobs back unchanged, for any worker to claim."""
        if jobs:
            self._wait_for(_Request((), jobs))

    def forget(self, jobs: Sequence[Job]) -> None:
        """Let go of jobs. If nothing was recorded, their leases run out and they are rescued, as after a crash."""
        self._leases.drop([job.lease for job in jobs])
        for channel, lane in self._lanes.items():
            if of_lane := [job for job in jobs if job.channel == channel]:
                lane.discharge(of_lane)

    def _wait_for(self, request: _Request) -> None:
        request.committed.acquire()
        self._requests.put(request)
        request.committed.acquire()

    def step(self) -> None:
        try:
            requests = [self._requests.get(timeout=0.2)]
        except queue.Empty:
            return
        requests += [self._requests.get_nowait() for _ in range(self._requests.qsize())]
        outcomes = [outcome for request in requests for outcome in request.outcomes]
        releases = [job for request in requests for job in request.releases]
        try:
            if outcomes:
                _commit(outcomes)
            if releases:
                db.persist(lambda: self._leases.release([job.lease for job in releases]))
        finally:
            self.forget([outcome.job for outcome in outcomes] + releases)
            for request in requests:
                request.committed.release()


def _commit(outcomes: Sequence[Outcome]) -> None:
    try:
        rows = msgspec.json.encode([_row(outcome) for outcome in outcomes]).decode()
        db.persist(lambda: _RECORD.execute(outcomes=rows, ids=[outcome.job.lease.id for outcome in outcomes]))
    except (DatabaseError, ValueError):
        if len(outcomes) == 1:
            logger.exception("Could not record delivery %d", outcomes[0].job.lease.id)
            return
        for outcome in outcomes:  # So that one unstorable outcome does not take the others with it.
            _commit([outcome])


def _row(outcome: Outcome) -> dict[str, object]:
    job = outcome.job
    return {
        "id": job.lease.id,
        "lease": job.lease.number,
        "state": outcome.state,
        "reason": outcome.reason,
        "detail": db.storable(outcome.detail),
        "address": job.address,
        "provider": outcome.provider,
        "attempts": job.attempts,
        "unknown_sends": job.unknown_sends,
        "held": outcome.held,
        "parked": outcome.parked,
        "pause": outcome.pause,
    }
