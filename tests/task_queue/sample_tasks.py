"""Tasks for the tests. Each leaves a Category row behind, named after it, to show that its writes were committed."""

import os
import signal
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from recipients.models import Category
from task_queue.api import Mode, RetryPolicy, handler, task

calls = []
hooks = {}


@task("tests.transactional")
@dataclass(frozen=True)
class Transactional:
    name: str


@task("tests.leased")
@dataclass(frozen=True)
class Leased:
    name: str


@task("tests.batched")
@dataclass(frozen=True)
class Batched:
    name: str


@task("tests.leased_batch")
@dataclass(frozen=True)
class LeasedBatch:
    name: str


@task("tests.typed")
@dataclass(frozen=True)
class Typed:
    key: uuid.UUID
    at: datetime
    price: Decimal
    inner: Leased | None = None
    tags: list[str] = field(default_factory=list)


@task("tests.orphan")
@dataclass(frozen=True)
class Orphan:
    pass


def act(sample):
    calls.append(sample.name)
    Category.objects.create(name=f"{sample.name} {uuid.uuid4()}")
    hooks.get(sample.name, lambda: None)()
    if sample.name.startswith("fail"):
        raise RuntimeError(f"{sample.name} went wrong\0")
    if sample.name == "crash":
        os.kill(os.getpid(), signal.SIGKILL)


def written():
    return sorted(name.split()[0] for name in Category.objects.values_list("name", flat=True))


POLICY = RetryPolicy(attempts=3, base_seconds=100, jitter=0)
handler(Transactional, mode=Mode.TRANSACTIONAL, retry=POLICY)(act)
handler(Leased, mode=Mode.LEASED, retry=POLICY)(act)
handler(Batched, mode=Mode.TRANSACTIONAL, retry=POLICY, batch=10)(act)
handler(LeasedBatch, mode=Mode.LEASED, retry=POLICY, batch=10)(act)
handler(Typed)(calls.append)
