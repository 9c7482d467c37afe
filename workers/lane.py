"""One channel inside a worker: its providers, its outbox, and how much work it should hold."""

import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal

from task_queue.leases import SUSPECT_AFTER
from task_queue.models import Rank
from transports.base import Provider
from workers import outcomes
from workers.breaker import Breaker
from workers.jobs import Job
from workers.outbox import Outbox
from workers.outcomes import Outcome

AHEAD_SECONDS = 1.0  # Claim about this much sending in advance: enough to hide a slow directory, and no hoarding.
MAX_WINDOW = 1000


class Lane:
    def __init__(self, channel: str, providers: Sequence[Provider], on_room: Callable[[], None]) -> None:
        self.channel = channel
        self.breakers = [Breaker(provider) for provider in providers]
        self.outbox = Outbox()
        self.on_room = on_room
        self.revisions: Mapping[int, int] = {}  # Of the runs that staff have paused, resumed or cancelled.
        self.is_held = False
        self._connections = max((provider.connections for provider in providers), default=1)
        self._seconds_per_job = 0.1
        self._share_sent = 1.0
        self._active = [0] * len(Rank)
        self._suspects: list[Job] = []
        self._alone: Job | None = None
        self._was_full = False
        self._lock = threading.Lock()

    @property
    def is_down(self) -> bool:
        return bool(self.breakers) and all(breaker.is_resting for breaker in self.breakers)

    @property
    def window(self) -> int:
        ahead = AHEAD_SECONDS * self._connections / max(self._seconds_per_job, 1e-6)
        window = max(2 * self._connections, min(int(ahead), MAX_WINDOW))
        rate = next((breaker.provider.rate for breaker in self.breakers if not breaker.is_out), None)
        if not rate:
            return window
        within_rate = 2 + 2 * rate * (AHEAD_SECONDS + self._seconds_per_job)
        return min(window, int(within_rate / max(self._share_sent, 0.001)))

    @property
    def lowest_price(self) -> Decimal | None:
        """None if the channel has no provider."""
        return min((breaker.provider.price for breaker in self.breakers), default=None)

    @property
    def is_busy(self) -> bool:
        return any(self._active)

    def is_stale(self, job: Job) -> bool:
        """Whether it must go back to the queue, and meet the gates again."""
        is_steered = self.revisions.get(job.run_pk, 0) > job.run_revision
        return self.is_held or is_steered or time.monotonic() > job.fresh_until

    def note_pace(self, seconds: float, jobs: int = 1) -> None:
        """Feed the moving average of how long a job keeps a connection. One that is not sent takes no time."""
        kept, sent = 0.95**jobs, float(seconds > 0)
        self._seconds_per_job = seconds + (self._seconds_per_job - seconds) * kept
        self._share_sent = sent + (self._share_sent - sent) * kept

    def room(self, rank: int) -> int:
        """How many to claim at this priority. Less urgent work takes none of its room."""
        with self._lock:
            window = self.window
            free = window - sum(self._active[: rank + 1])
            isolating = any(job.rank <= rank for job in [*self._suspects, self._alone] if job)
            if self.is_held or isolating or free < window // 2:
                self._was_full = True
                return 0
            return min(free, MAX_WINDOW // 2)

    def admit(self, jobs: Sequence[Job]) -> list[Job]:
        """Count claimed jobs in, and return those that may start. Suspects are kept back for `next_suspect`."""
        ordinary = []
        with self._lock:
            for job in jobs:
                if job.rescues >= SUSPECT_AFTER:
                    self._suspects.append(job)
                else:
                    self._active[job.rank] += 1
                    ordinary.append(job)
        return ordinary

    def next_suspect(self) -> Job | None:
        """A suspect to run now, if the lane is empty but for more urgent work."""
        with self._lock:
            job = min(self._suspects, key=lambda suspect: suspect.rank, default=None)
            if job is None or self.is_held or self._alone or any(self._active[job.rank :]):
                return None
            self._suspects.remove(job)
            self._active[job.rank] += 1
            self._alone = job
            return job

    def discharge(self, jobs: Sequence[Job]) -> None:
        with self._lock:
            for job in jobs:
                self._active[job.rank] -= 1
            if self._alone in jobs:
                self._alone = None
            active = sum(self._active)
            wanted = not active or bool(self._suspects) or (self._was_full and active <= self.window // 2)
            self._was_full &= not wanted
        if wanted:
            self.on_room()

    def offer(self, jobs: Sequence[Job]) -> list[Outcome]:
        """Queue jobs for the senders. While every provider rests, the whole outbox comes back, to be parked."""
        if all(breaker.is_broken for breaker in self.breakers):
            jobs = random.sample(jobs, len(jobs))  # Should one message be what breaks it, it is not always the probe.
        self.outbox.put(jobs)
        if not self.is_down:
            return []
        if all(breaker.is_paused for breaker in self.breakers):
            return [outcomes.provider_is_paused(job) for job in self.outbox.take_all()]
        detail = " ".join(f"{each.provider.name}: {each.error}" for each in self.breakers if not each.is_paused)
        return [outcomes.provider_is_down(job, detail) for job in self.outbox.take_all()]
