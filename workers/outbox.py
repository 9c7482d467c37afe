"""The rendered messages of one channel, waiting for a free connection."""

import heapq
import itertools
import threading
from collections.abc import Sequence

from workers.jobs import Job


class Outbox:
    """Most urgent first. The sender that fell idle last is woken first, so light traffic keeps to one connection."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Job]] = []
        self._order = itertools.count()
        self._idle: list[threading.Lock] = []
        self._lock = threading.Lock()

    def put(self, jobs: Sequence[Job]) -> None:
        with self._lock:
            for job in jobs:
                heapq.heappush(self._heap, (job.rank, next(self._order), job))
            for _ in range(min(len(jobs), len(self._idle))):
                self._idle.pop().release()

    def take(self, timeout: float) -> Job | None:
        """The next job; or None, after waiting until there may be one."""
        with self._lock:
            if self._heap:
                return heapq.heappop(self._heap)[-1]
            bell = threading.Lock()
            bell.acquire()
            self._idle.append(bell)
        if not bell.acquire(timeout=timeout):
            with self._lock:
                if bell in self._idle:
                    self._idle.remove(bell)
        return None

    def take_all(self) -> list[Job]:
        with self._lock:
            entries, self._heap = self._heap, []
        return [entry[-1] for entry in entries]
