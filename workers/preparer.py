"""Makes claimed deliveries ready to send, a batch at a time: fetches their profiles, and asks the gates."""

import functools
import heapq
import itertools
import threading
import time
from collections.abc import Sequence

from recipients.directory import DirectoryError, InvalidProfile, Profile
from task_queue import db
from task_queue.models import Rank
from workers import gates, outcomes
from workers.composer import load_composer
from workers.jobs import Job
from workers.lane import Lane
from workers.outcomes import Outcome
from workers.profiles import ProfileSource
from workers.recorder import Recorder


class Preparer:
    """Shared by a few threads, one of which takes only urgent batches."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._profiles = ProfileSource()
        self._composer = functools.lru_cache(maxsize=64)(load_composer)
        self._batches: list[tuple[int, int, Lane, Sequence[Job]]] = []
        self._order = itertools.count()
        self._changed = threading.Condition()

    def submit(self, lane: Lane, jobs: Sequence[Job]) -> None:
        """The jobs share one priority."""
        if jobs:
            with self._changed:
                heapq.heappush(self._batches, (jobs[0].rank, next(self._order), lane, jobs))
                self._changed.notify_all()

    def step(self, least_urgent: Rank) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._batches and self._batches[0][0] <= least_urgent, 0.2):
                return
            _, _, lane, jobs = heapq.heappop(self._batches)
        try:
            ready, ended = self._prepare(lane, jobs)
        except db.DATABASE_AWAY:
            self._recorder.release(jobs)
            raise
        except Exception:
            self._recorder.forget(jobs)
            raise
        ended += lane.offer(ready)
        lane.note_pace(0, len(ended))
        self._recorder.record(ended)

    def _prepare(self, lane: Lane, jobs: Sequence[Job]) -> tuple[list[Job], list[Outcome]]:
        try:
            profiles = self._profiles.fetch(list({job.user_id: None for job in jobs}))
        except DirectoryError as error:
            return [], [outcomes.directory_is_down(job, str(error), error.retry_after) for job in jobs]
        ready, ended = [], []
        for job in jobs:
            if outcome := self._gate(lane, job, profiles.get(job.user_id)):
                ended.append(outcome)
            else:
                ready.append(job)
        now = time.monotonic()
        for job in ready:
            job.prepared_at = now
        return ready, ended

    def _gate(self, lane: Lane, job: Job, profile: Profile | InvalidProfile | None) -> Outcome | None:
        """Makes the job ready to send, or returns why it is not."""
        if profile is None:
            return Outcome(job, "skipped", "unknown_user")
        if isinstance(profile, InvalidProfile):
            return Outcome(job, "failed", "invalid_profile", profile.problem)
        case = gates.Case(job.channel, profile, has_provider=bool(lane.breakers))
        objection = gates.first_objection(case)
        job.address = case.address
        if objection:
            return Outcome(job, "skipped", objection.reason, objection.detail)
        job.compose = functools.partial(self._composer(job.run_pk, job.version_pk).compose, job, profile)
        return None
