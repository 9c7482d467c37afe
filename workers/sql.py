"""The SQL of the sending path. Each is one statement, so a worker that freezes between two holds no lock."""

from notification_api.sql import ANY_RUN_TO_FINISH
from task_queue.db import BY_INDEX
from task_queue.sql import ANY_DUE_OR_RUNNING

_JOB = """id, lease, run_id, template_version_id, user_id, attempts, unknown_sends, rescues, crashes,
    coalesce(extract(epoch FROM queue_now() - held_since), 0)::float"""

_LEASE_ENDS = "queue_now() + make_interval(secs => %(lease_seconds)s)"


def _due(channel: str, rank: str, is_up: str, tail: str) -> str:
    """A lane's due deliveries. Parked ones come first, and are all due while a provider may be working."""
    return f"""
    (VALUES (true), (false)) AS part (parked), LATERAL (
        SELECT id FROM notification_api_delivery
        WHERE state = 'waiting' AND channel = {channel} AND rank = {rank} AND parked = part.parked
            AND due_at <= CASE WHEN part.parked AND {is_up} THEN 'infinity' ELSE queue_now() END
        ORDER BY due_at {tail}) AS due"""


_UNEXPANDED = "status = 'in_progress' AND finished_at IS NULL AND next_chunk <= total_chunk"

_WORK = f"""
SELECT 'due', lane.channel, wanted.rank
FROM unnest(%(channels)s::text[], %(up)s::boolean[]) AS lane (channel, is_up),
    unnest('{{0,1,2}}'::smallint[]) AS wanted (rank), {_due("lane.channel", "wanted.rank", "lane.is_up", "LIMIT 1")}
UNION ALL
SELECT 'unexpanded', 'email', rank FROM notification_api_run WHERE {_UNEXPANDED}
"""

FIND_WORK = BY_INDEX + _WORK

ANY_WORK = f"""{BY_INDEX}
SELECT EXISTS ({_WORK}) OR EXISTS (SELECT FROM notification_api_delivery WHERE state = 'sending')
    OR {ANY_DUE_OR_RUNNING} OR {ANY_RUN_TO_FINISH}
"""

CLAIM = f"""{BY_INDEX}
UPDATE notification_api_delivery SET state = 'sending', lease = lease + 1, lease_expires_at = {_LEASE_ENDS}
WHERE id = ANY(ARRAY(
    SELECT id FROM {_due("%(channel)s", "%(rank)s", "%(is_up)s", "LIMIT %(limit)s FOR UPDATE SKIP LOCKED")}
    LIMIT %(limit)s))
RETURNING {_JOB}
"""

# Takes the next ids of the run that has waited longest, so that runs of one priority take turns. The deliveries are
# born claimed, which saves one of three writes per message. The unique key drops an id that two chunks both hold.
EXPAND = f"""{BY_INDEX}
WITH run AS (
    SELECT id, rank, template_version_id, next_chunk, next_offset FROM notification_api_run
    WHERE {_UNEXPANDED} AND rank = %(rank)s
    ORDER BY expanded_at NULLS FIRST, id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED),
slice AS (
    SELECT run.*, chunk.user_ids[next_offset + 1 : next_offset + %(limit)s] AS user_ids,
        next_offset + %(limit)s >= chunk.size AS ends_chunk
    FROM run JOIN notification_api_chunk chunk ON chunk.run_id = run.id AND chunk.number = run.next_chunk),
moved AS (
    UPDATE notification_api_run SET expanded_at = clock_timestamp(), next_chunk = slice.next_chunk + ends_chunk::int,
        next_offset = CASE WHEN ends_chunk THEN 0 ELSE slice.next_offset + %(limit)s END
    FROM slice WHERE notification_api_run.id = slice.id)
INSERT INTO notification_api_delivery
    (run_id, template_version_id, rank, user_id, channel, state, lease, lease_expires_at)
SELECT id, template_version_id, rank, unnest(user_ids), %(channel)s, 'sending', 1, {_LEASE_ENDS} FROM slice
ON CONFLICT DO NOTHING
RETURNING {_JOB}
"""

# The plan is kept, and may be made while the table is empty. The list of ids keeps every plan on the primary key.
RECORD = """
WITH recorded AS (
    UPDATE notification_api_delivery d
    SET state = o.state, reason = o.reason, detail = o.detail, address = o.address, provider = o.provider,
        attempts = o.attempts, unknown_sends = o.unknown_sends, crashes = 0, lease_expires_at = NULL,
        parked = o.parked,
        held_since = CASE WHEN o.held THEN coalesce(d.held_since, queue_now()) END,
        due_at = CASE WHEN o.state = 'waiting' THEN queue_now() + make_interval(secs => o.pause) ELSE d.due_at END,
        sent_at = CASE WHEN o.state = 'sent' THEN queue_now() END,
        finished_at = CASE WHEN o.state <> 'waiting' THEN queue_now() END
    FROM json_to_recordset(%(outcomes)s::json) AS o (
        id bigint, lease int, state text, reason text, detail text, address text, provider text,
        attempts int, unknown_sends int, held boolean, parked boolean, pause float)
    WHERE d.id = ANY(%(ids)s::bigint[]) AND d.id = o.id AND d.lease = o.lease AND d.lease_expires_at IS NOT NULL
    RETURNING d.run_id, d.state, d.reason)
INSERT INTO notification_api_tally (run_id, outcome, reason, recipients)
SELECT run_id, state, reason, count(*) FROM recorded WHERE state <> 'waiting' GROUP BY run_id, state, reason
"""
