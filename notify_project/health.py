"""What keeps messages from going out, for the admin's warnings."""

from typing import Any

from task_queue.heartbeats import life_of
from transports import health, hold
from transports.providers import providers


def is_any_worker_alive() -> bool:
    return life_of("worker").alive > 0


def is_capturing() -> bool:
    return any(provider.scheme == "capture" for found in providers().values() for provider in found)


def stoppages() -> dict[str, Any]:
    """The context of stoppages.html."""
    stopped = [provider for provider in health.states() if provider.paused or provider.broken_since]
    return {"hold": hold.current(), "stopped_providers": stopped}
