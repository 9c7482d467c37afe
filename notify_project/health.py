"""How the scheduler, the workers, the providers and the queue are doing."""

from dataclasses import dataclass
from datetime import timedelta

from mailings.plans import CHANNELS
from task_queue import db
from task_queue.heartbeats import life_of
from transports.models import ProviderHealth
from transports.providers import providers
from workers import sql


@dataclass(frozen=True)
class Backlog:
    queue: str  # A channel, or "tasks".
    rank: int
    age: timedelta  # For how long its oldest due row has been due.


def is_any_worker_alive() -> bool:
    return life_of("worker").alive > 0


def is_capturing() -> bool:
    return any(provider.scheme == "capture" for found in providers().values() for provider in found)


def provider_states() -> list[ProviderHealth]:
    configured = [provider for found in providers().values() for provider in found]
    known = ProviderHealth.objects.in_bulk([provider.name for provider in configured])
    return [known.get(each.name) or ProviderHealth(name=each.name, channel=each.channel) for each in configured]


def stopped_providers() -> list[ProviderHealth]:
    return [provider for provider in provider_states() if provider.paused or provider.broken_since]


def backlogs() -> list[Backlog]:
    return [Backlog(*row) for row in db.rows(sql.OLDEST_DUE, channels=list(CHANNELS))]
