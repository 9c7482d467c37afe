"""Tasks that leave only the queue's own cost to measure."""

import time
from dataclasses import dataclass

from task_queue.api import Mode, handler, task


@task("benchmarks.leased")
@dataclass(frozen=True)
class LeasedNoOp:
    number: int


@task("benchmarks.transactional")
@dataclass(frozen=True)
class TransactionalNoOp:
    number: int


@task("benchmarks.stopwatch")
@dataclass(frozen=True)
class Stopwatch:
    enqueued_at: float
    log: str


def do_nothing(request: object) -> None:
    pass


handler(LeasedNoOp, mode=Mode.LEASED, batch=100)(do_nothing)
handler(TransactionalNoOp, mode=Mode.TRANSACTIONAL, batch=100)(do_nothing)


@handler(Stopwatch)
def note_the_delay(request: Stopwatch) -> None:
    delay = time.time() - request.enqueued_at
    with open(request.log, "a") as log:
        print(delay, file=log)
