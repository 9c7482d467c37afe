"""One process's view of whether a provider works: it is rested when it breaks, then probed by one connection."""

import logging
import threading
import time

from django.conf import settings

from task_queue import clock
from task_queue.retry import RetryPolicy
from transports import health
from transports.base import Provider, Result

logger = logging.getLogger(__name__)

RECENT_SECONDS = 5


def rest_after(failures: int, asked_for: float = 0.0) -> float:
    """Seconds to leave a broken service alone. Short, since a probe is cheap and urgent messages may be waiting."""
    base = max(settings.RETRY_BASE_SECONDS, 0.1)
    rest = RetryPolicy(base_seconds=base / 4, cap_seconds=base * 2).pause(failures)
    return max(rest, min(asked_for, settings.MAX_WAIT_SECONDS))


class Breaker:
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.error = ""
        self.is_paused = False
        self._failures = 0
        self._rest_until = 0.0
        self._succeeded_at: dict[int, float] = {}  # By connection.
        self._benched_until: dict[int, float] = {}
        self._published: int | None = None
        self._lock = threading.Lock()

    @property
    def is_broken(self) -> bool:
        return self._failures > 0

    @property
    def is_out(self) -> bool:
        """Then the next provider takes over."""
        return self.is_paused or self.is_broken

    @property
    def is_resting(self) -> bool:
        return self.is_paused or (self.is_broken and time.monotonic() < self._rest_until)

    def allows(self, connection: int) -> bool:
        if self.is_out:
            return connection == 0 and not self.is_resting
        return time.monotonic() >= self._benched_until.get(connection, 0)

    def succeeded(self, connection: int) -> bool:
        """Returns whether this ended an outage."""
        with self._lock:
            self._succeeded_at[connection] = time.monotonic()
            recovered, self._failures = self.is_broken, 0
        if recovered:
            logger.info("The provider works again", extra={"provider": self.provider.name})
        return recovered

    def failed(self, connection: int, result: Result) -> None:
        with self._lock:
            now = time.monotonic()
            self._succeeded_at.pop(connection, None)
            others_work = any(now - moment < RECENT_SECONDS for moment in self._succeeded_at.values())
            if others_work and not result.retry_after:
                # Relays limit connections per client: do without this one for a while.
                self._benched_until[connection] = now + rest_after(3)
            elif not self.is_resting:
                self.error = result.detail
                self._failures += 1
                self._rest_until = now + rest_after(self._failures, result.retry_after)
                self._succeeded_at.clear()
                self._benched_until.clear()
                logger.warning("The provider is broken: %s", result.detail, extra={"provider": self.provider.name})

    def publish(self) -> None:
        """Show any change in the admin. A provider that this process has not yet used is left as it is."""
        failures = self._failures
        if failures == self._published or not (failures or self._succeeded_at):
            return
        if failures:
            health.mark_broken(self.provider, self.error, clock.now())
        else:
            health.mark_working(self.provider)
        self._published = failures
