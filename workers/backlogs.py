"""How much waits in each queue, and for how long. It costs the same with any number of finished rows."""

from dataclasses import dataclass
from datetime import timedelta

from mailings.plans import CHANNELS
from task_queue import db
from task_queue.db import BY_INDEX
from workers.sql import UNEXPANDED

COUNTED = 100_000  # Rows of one queue, priority and state. Counting stops there.

_DELIVERIES = "notification_api_delivery WHERE state = 'waiting' AND rank = wanted.rank"
_QUEUES = {
    **{channel: f"{_DELIVERIES} AND shelf = '' AND channel = '{channel}' AND NOT parked" for channel in CHANNELS},
    "address_checks": f"{_DELIVERIES} AND shelf = 'check'",
    "cascades": "notification_api_nudge WHERE rank = wanted.rank",
    "look_ups": "mailings_lookup WHERE state = 'waiting' AND rank = wanted.rank",
    "tasks": "task_queue_task WHERE state = 'waiting' AND rank = wanted.rank",
}


def _for_each_rank(selects: list[str]) -> str:
    ranks = "unnest('{0,1,2}'::smallint[]) AS wanted (rank)"
    return f"SELECT found.*, wanted.rank FROM {ranks}, LATERAL ({' UNION ALL '.join(selects)}) AS found"


def _count(queue: str, state: str, rows: str) -> str:
    return f"SELECT '{queue}', '{state}', (SELECT count(*) FROM (SELECT FROM {rows} LIMIT %(limit)s) AS rows)"


def _unexpanded(channel: str) -> str:
    return f"notification_api_run run WHERE {UNEXPANDED} AND rank = wanted.rank AND '{channel}' = ANY(first_channels)"


_IDS_LEFT = (
    "(SELECT sum(size) FROM notification_api_chunk WHERE run_id = run.id AND number >= next_chunk) - next_offset"
)

DEPTHS = BY_INDEX + _for_each_rank(
    [
        *(_count(queue, "due", f"{rows} AND due_at <= queue_now()") for queue, rows in _QUEUES.items()),
        *(_count(queue, "later", f"{rows} AND due_at > queue_now()") for queue, rows in _QUEUES.items()),
        *(_count(each, "parked", _QUEUES[each].replace("NOT parked", "parked")) for each in CHANNELS),
        *(f"SELECT '{each}', 'in_chunks', coalesce(sum({_IDS_LEFT}), 0) FROM {_unexpanded(each)}" for each in CHANNELS),
    ]
)

# Ids in chunks have been due since their run last moved.
_OLDEST = _for_each_rank(
    [
        *(f"SELECT '{queue}' AS queue, (SELECT min(due_at) FROM {rows}) AS due_at" for queue, rows in _QUEUES.items()),
        *(f"SELECT '{c}', min(greatest(started_at, resumed_at, expanded_at)) FROM {_unexpanded(c)}" for c in CHANNELS),
    ]
)
AGES = f"{BY_INDEX} SELECT queue, greatest(queue_now() - min(due_at), '0'), rank FROM ({_OLDEST}) AS o GROUP BY 1, 3"

WAITING_RECIPIENTS = f"""{BY_INDEX}
SELECT rank, status = 'paused',
    sum(recipients - (SELECT coalesce(sum(recipients), 0) FROM notification_api_tally WHERE run_id = run.id))
FROM notification_api_run run WHERE finished_at IS NULL AND recipients IS NOT NULL GROUP BY 1, 2
"""


@dataclass(frozen=True)
class Depth:
    queue: str
    state: str
    count: int
    rank: int


@dataclass(frozen=True)
class Age:
    queue: str
    age: timedelta
    rank: int


def depths() -> list[Depth]:
    return [Depth(*row) for row in db.rows(DEPTHS, limit=COUNTED)]


def ages() -> list[Age]:
    """For how long each queue's oldest due row has been due."""
    return [Age(*row) for row in db.rows(AGES)]


def waiting_recipients() -> dict[tuple[int, bool], int]:
    """Exact, from the tallies. By priority, and whether their run is paused."""
    return {(rank, is_paused): count for rank, is_paused, count in db.rows(WAITING_RECIPIENTS)}
