"""The bulk SQL for runs, chunks and the tally."""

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
    RETURNING outcome, reason, recipients)
INSERT INTO notification_api_tally (run_id, outcome, reason, recipients)
SELECT %(run)s, outcome, reason, sum(recipients) FROM folded GROUP BY outcome, reason HAVING sum(recipients) <> 0
"""

_COMPLETE = """
run.recipients <= (SELECT coalesce(sum(recipients), 0) FROM notification_api_tally WHERE run_id = run.id)
"""

RUNS_IN_PROGRESS = f"""{BY_INDEX}
SELECT id, {_COMPLETE},
    (SELECT count(*) > 2 * count(DISTINCT (outcome, reason)) FROM notification_api_tally WHERE run_id = run.id)
FROM notification_api_run run WHERE status = 'in_progress' AND finished_at IS NULL
"""

IS_COMPLETE = f"SELECT {_COMPLETE} FROM notification_api_run run WHERE id = %(run)s"

ANY_RUN_TO_FINISH = f"""
EXISTS (SELECT FROM notification_api_run run WHERE status = 'in_progress' AND finished_at IS NULL AND {_COMPLETE})
"""

RETRY_FAILED = """
WITH failed AS (
    SELECT id, reason FROM notification_api_delivery WHERE run_id = %(run)s AND state = 'failed' FOR UPDATE),
reopened AS (
    UPDATE notification_api_delivery d
    SET state = 'waiting', reason = '', detail = '', attempts = 0, rescues = 0, crashes = 0, unknown_sends = 0,
        held_since = NULL, parked = false, due_at = queue_now(), finished_at = NULL, template_version_id = %(version)s
    FROM failed WHERE d.id = failed.id),
taken_back AS (
    INSERT INTO notification_api_tally (run_id, outcome, reason, recipients)
    SELECT %(run)s, 'failed', reason, -count(*) FROM failed GROUP BY reason)
SELECT count(*) FROM failed
"""
