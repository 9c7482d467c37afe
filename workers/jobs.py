"""A claimed delivery on its way through a worker."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from task_queue.leases import Lease
from transports.base import Message


@dataclass(slots=True, eq=False)
class Job:
    lease: Lease
    channel: str
    rank: int
    run_pk: int
    version_pk: int
    user_id: str
    attempts: int
    unknown_sends: int
    rescues: int
    crashes: int
    held_before: float  # Seconds for which a broken provider or directory had held it up when it was claimed.
    claimed_at: float = field(default_factory=time.monotonic)
    address: str = ""
    compose: Callable[[], Message] | None = None  # Set once it has passed the gates.
    prepared_at: float = 0.0

    @property
    def held_for(self) -> float:
        return self.held_before + time.monotonic() - self.claimed_at
