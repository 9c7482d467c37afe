"""The jobs of one channel that have passed the gates, and wait for a free connection."""

import heapq
import itertools
import threading
from collections import Counter
from collections.abc import Sequence

from workers.jobs import Job


class Outbox:
    """Most urgent first. The sender that fell idle last is woken first, so light traffic keeps to one connection."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Job]] = []
        self._order = itertools.count()
        self._counts: Counter[int] = Counter()
        self._idle: list[threading.Lock] = []
        self._lock = threading.Lock()

    def put(self, jobs: Sequence[Job]) -> None:
        with self._lock:
            for job in jobs:
                heapq.heappush(self._heap, (job.rank, next(self._order), job))
                self._counts[job.rank] += 1
            for _ in range(min(len(jobs), len(self._idle))):
                self._idle.pop().release()

    def take(self, timeout: float) -> Job | None:
        """The next job; or None, after waiting until there may be one."""
        with self._lock:
            if self._heap:
                rank, _, job = heapq.heappop(self._heap)
                self._counts[rank] -= 1
                return job
        self._wait(timeout)
        return None

    def peek(self, timeout: float) -> tuple[int, int] | None:
        """The priority of the next job and how many share it; or None, as for `take`."""
        with self._lock:
            if self._heap:
                rank = self._heap[0][0]
                return rank, self._counts[rank]
        self._wait(timeout)
        return None

    def _wait(self, timeout: float) -> None:
        bell = threading.Lock()
        bell.acquire()
        with self._lock:
            if self._heap:
                return
            self._idle.append(bell)
        if not bell.acquire(timeout=timeout):
            with self._lock:
                if bell in self._idle:
                    self._idle.remove(bell)

    def take_all(self) -> list[Job]:
        with self._lock:
            entries, self._heap = self._heap, []
            self._counts.clear()
        return [entry[-1] for entry in entries]
