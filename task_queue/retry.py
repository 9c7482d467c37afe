"""How often, and how soon, failed work is tried again."""

import random
from dataclasses import dataclass

from django.conf import settings


@dataclass(frozen=True)
class RetryPolicy:
    """Up to `attempts` tries. The pause starts at `base_seconds` (default: RETRY_BASE_SECONDS) and doubles."""

    attempts: int = 10
    base_seconds: float | None = None
    cap_seconds: float = 3600
    jitter: float = 0.25  # Up to this share is taken off each pause, so that work which failed together spreads out.

    def __post_init__(self) -> None:
        if not 1 <= self.attempts <= 10_000:
            raise ValueError("attempts must be from 1 to 10,000")
        if not 0 <= self.jitter <= 1:
            raise ValueError("jitter must be from 0 to 1")
        if self.cap_seconds < 0 or (self.base_seconds or 0) < 0:
            raise ValueError("base_seconds and cap_seconds cannot be negative")

    def pause(self, failures: int) -> float:
        """Seconds to wait after that many failures in a row."""
        base = settings.RETRY_BASE_SECONDS if self.base_seconds is None else self.base_seconds
        return min(base * 2 ** min(failures - 1, 40), self.cap_seconds) * (1 - self.jitter * random.random())
