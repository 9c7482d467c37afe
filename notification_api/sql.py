"""The bulk SQL for runs, chunks, cascades and the tally."""

from task_queue.db import BY_INDEX

# The topic on which workers hear of new deliveries.
DELIVERIES = "notify_deliveries"

# Held to the end of the transaction, so it is safe behind PgBouncer. There may be no run row to lock yet.
LOCK_MAILING = "SELECT pg_advisory_xact_lock(hashtextextended(%(mailing_id)s::text, 0))"

INSERT_CHUNK = """
INSERT INTO notification_api_chunk (run_id, number, user_ids, size, digest)
VALUES (%(run)s, %(number)s, %(user_ids)s::text[], %(size)s, %(digest)s)
ON CONFLICT (run_id, number) DO NOTHING
"""

# CASE counts only once the last number is there, so that chunks which come in order are counted once in all.
HAS_ALL_CHUNKS = f"""{BY_INDEX}
SELECT CASE WHEN EXISTS (SELECT FROM notification_api_chunk WHERE run_id = %(run)s AND number = %(total)s)
    THEN (SELECT count(*) FROM notification_api_chunk WHERE run_id = %(run)s) = %(total)s
    ELSE false END
"""

COUNT_DISTINCT_USERS = """
SELECT count(DISTINCT user_id COLLATE "C") FROM notification_api_chunk, unnest(user_ids) AS user_id
WHERE run_id = %(run)s
"""

FOLD_TALLY = f"""{BY_INDEX}
WITH folded AS (
    DELETE FROM notification_api_tally
    WHERE id = ANY(ARRAY(SELECT id FROM notification_api_tally WHERE run_id = %(run)s FOR UPDATE SKIP LOCKED))
    RETURNING *)
INSERT INTO notification_api_tally (run_id, outcome, reason, channel, recipients, deliveries, cost)
SELECT %(run)s, outcome, reason, channel, sum(recipients), sum(deliveries), sum(cost) FROM folded
GROUP BY outcome, reason, channel HAVING (sum(recipients), sum(deliveries), sum(cost)) <> (0, 0, 0)
"""

_COMPLETE = """
run.recipients <= (SELECT coalesce(sum(recipients), 0) FROM notification_api_tally WHERE run_id = run.id)
"""

RUNS_IN_PROGRESS = f"""{BY_INDEX}
SELECT id, {_COMPLETE},
    (SELECT count(*) > 2 * count(DISTINCT (outcome, reason, channel)) FROM notification_api_tally
        WHERE run_id = run.id)
FROM notification_api_run run WHERE status = 'in_progress' AND finished_at IS NULL
"""

IS_COMPLETE = f"SELECT {_COMPLETE} FROM notification_api_run run WHERE id = %(run)s"

ANY_RUN_TO_FINISH = f"""
EXISTS (SELECT FROM notification_api_run run WHERE status = 'in_progress' AND finished_at IS NULL AND {_COMPLETE})
"""


def _of_user(user_id: str, run: str) -> str:
    """As a range, which only the unique index serves. Given `run_id =`, the planner may read the whole of a new run."""
    return f"(user_id, run_id) >= ({user_id}, {run}) AND (user_id, run_id) <= ({user_id}, {run})"


_AFRESH = """state = 'waiting', reason = '', detail = '', attempts = 0, rescues = 0, crashes = 0, unknown_sends = 0,
    held_since = NULL, parked = false, due_at = queue_now(), sent_at = NULL, finished_at = NULL"""

# A cascade goes back to its first failed step, so that a retry does not pay for what a free step could do.
RETRY_FAILED = f"""{BY_INDEX}
WITH cascades AS (
    UPDATE notification_api_cascade c SET outcome = '', look_again_at = NULL, template_version_id = %(version)s,
        step = (SELECT min(step) FROM notification_api_delivery
            WHERE {_of_user("c.user_id", "c.run_id")} AND state = 'failed')
    WHERE run_id = %(run)s AND outcome = 'failed' RETURNING run_id, user_id, step),
failed AS (
    SELECT id, reason, channel, in_cascade FROM notification_api_delivery
    WHERE run_id = %(run)s AND state = 'failed' AND NOT in_cascade FOR UPDATE),
failed_in_cascades AS (
    SELECT d.* FROM cascades c, LATERAL (
        SELECT id, reason, channel, in_cascade FROM notification_api_delivery
        WHERE {_of_user("c.user_id", "c.run_id")} AND step = c.step AND state = 'failed' FOR UPDATE) AS d),
again AS (TABLE failed UNION ALL TABLE failed_in_cascades),
reopened AS (
    UPDATE notification_api_delivery d SET {_AFRESH}, template_version_id = %(version)s
    WHERE id = ANY(ARRAY(SELECT id FROM again))),
taken_back AS (
    INSERT INTO notification_api_tally (run_id, outcome, reason, channel, recipients, deliveries)
    SELECT %(run)s, 'failed', reason, channel, -count(*) FILTER (WHERE NOT in_cascade), -count(*)
    FROM again GROUP BY reason, channel
    UNION ALL SELECT %(run)s, 'failed', '', '', -count(*), 0 FROM cascades HAVING count(*) > 0)
SELECT (SELECT count(*) FROM failed) + (SELECT count(*) FROM cascades)
"""

ANY_NUDGE_DUE = "EXISTS (SELECT FROM notification_api_nudge WHERE rank IN (0, 1, 2) AND due_at <= queue_now())"

TAKE_NUDGES = f"""{BY_INDEX}
DELETE FROM notification_api_nudge WHERE id = ANY(ARRAY(
    SELECT id FROM unnest('{{0,1,2}}'::smallint[]) AS wanted (rank), LATERAL (
        SELECT id FROM notification_api_nudge WHERE rank = wanted.rank AND due_at <= queue_now()
        ORDER BY due_at LIMIT %(limit)s FOR UPDATE SKIP LOCKED) AS due
    LIMIT %(limit)s))
RETURNING run_id, user_id
"""

_USERS = "unnest(%(runs)s::bigint[], %(user_ids)s::text[]) AS wanted (run_id, user_id)"

# In the order of their ids, so that two workers never hold one each and wait for the other.
LOCK_CASCADES = f"""{BY_INDEX}
SELECT c.id, run_id, user_id, c.template_version_id, c.step, c.look_again_at, c.outcome
FROM {_USERS} JOIN notification_api_cascade c USING (run_id, user_id) ORDER BY c.id FOR UPDATE OF c
"""

CASCADE_DELIVERIES = f"""
SELECT d.* FROM {_USERS}, LATERAL (
    SELECT run_id, user_id, id, step, channel, state, reason, receipt, created_at, sent_at
    FROM notification_api_delivery WHERE {_of_user("wanted.user_id", "wanted.run_id")} OFFSET 0) AS d
"""

MOVE_CASCADES = """
UPDATE notification_api_cascade c SET step = new.step, look_again_at = new.look_again_at, outcome = new.outcome
FROM unnest(%(ids)s::bigint[], %(steps)s::int[], %(times)s::timestamptz[], %(outcomes)s::text[])
    AS new (id, step, look_again_at, outcome)
WHERE c.id = ANY(%(ids)s::bigint[]) AND c.id = new.id
"""

# The row is already there when a retry reaches a step for the second time.
START_STEPS = f"""
INSERT INTO notification_api_delivery (run_id, user_id, template_version_id, rank, step, channel, in_cascade)
SELECT *, true FROM json_to_recordset(%(deliveries)s)
    AS new (run_id bigint, user_id text, version bigint, rank int, step int, channel text)
ON CONFLICT (user_id, run_id, channel, step) DO UPDATE SET {_AFRESH}, template_version_id = excluded.template_version_id
"""

# An SMS that a worker holds can still be stopped, since the worker must commit `reserved` before its call.
CANCEL_NEEDLESS = """
UPDATE notification_api_delivery
SET state = 'cancelled', reason = 'not_needed', detail = '', parked = false, lease_expires_at = NULL,
    finished_at = queue_now()
WHERE id = ANY(%(ids)s::bigint[]) AND reserved IS NULL AND receipt = ''
    AND (state = 'waiting' OR state = 'sending' AND channel = 'sms')
RETURNING id
"""

# Sorted, for the same reason as LOCK_CASCADES. A run that is already counted passes again: retries and later steps.
COUNT_PROMOS = """
INSERT INTO notification_api_promoday AS seen (user_id, day, runs)
SELECT user_id, day, ARRAY[%(run)s] FROM unnest(%(user_ids)s::text[], %(days)s::date[]) AS new (user_id, day)
ORDER BY user_id
ON CONFLICT (user_id) DO UPDATE SET day = greatest(seen.day, excluded.day), runs = CASE
    WHEN seen.day < excluded.day THEN excluded.runs WHEN seen.runs @> excluded.runs THEN seen.runs
    ELSE seen.runs || excluded.runs END
WHERE seen.day < excluded.day OR seen.runs @> excluded.runs OR cardinality(seen.runs) < %(cap)s
RETURNING user_id
"""
