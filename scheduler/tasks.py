"""The task by which the save signal starts an immediate mailing."""

import uuid
from dataclasses import dataclass

from scheduler.handover import start_if_due
from task_queue.api import Mode, enqueue, handler, task


@task("scheduler.start_mailing")
@dataclass(frozen=True)
class StartMailing:
    mailing_id: uuid.UUID


@handler(StartMailing, mode=Mode.LEASED)
def start_mailing(request: StartMailing) -> None:
    attempt = start_if_due(request.mailing_id)
    if attempt and attempt.retry_at:  # So that it is tried again even where no cron runs.
        enqueue(request, priority=attempt.mailing.priority, run_at=attempt.retry_at)
