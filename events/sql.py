"""The intake's SQL. Rows that two intakes may share are written in one order, so that they do not deadlock."""

from task_queue.db import BY_INDEX

RULES_STAMP = "SELECT md5(string_agg(id::text || extract(epoch FROM updated_at), '' ORDER BY id)) FROM events_eventrule"

# Returns the new ones. Their ids rise with their places in the batch.
TAKE_EVENTS = """
WITH given AS MATERIALIZED (
    SELECT * FROM json_to_recordset(%(events)s::json) AS given (place int, digest uuid, source text, name text,
        type text, user_id text, "to" jsonb, data jsonb, time timestamptz)),
unseen AS (
    INSERT INTO events_seenevent (digest) SELECT digest FROM given ORDER BY digest ON CONFLICT DO NOTHING
    RETURNING digest),
new AS MATERIALIZED (
    SELECT nextval('events_event_id_seq') AS id, least(time, queue_now()) AS happened_at, *
    FROM (SELECT * FROM given WHERE digest IN (TABLE unseen) ORDER BY place) AS in_order),
stored AS (
    INSERT INTO events_event (id, source, name, type, user_id, "to", data, happened_at)
    SELECT id, source, name, type, user_id, "to", data, happened_at FROM new)
SELECT place, id, happened_at, queue_now() FROM new ORDER BY place
"""

ADD_MATCHES = """
INSERT INTO events_match (event_id, rule_id, state, detail, key, happened_at, due_at, secret, notification_id)
SELECT * FROM json_to_recordset(%(matches)s::json) AS new (event_pk bigint, rule_id uuid, state text, detail text,
    key uuid, happened_at timestamptz, due_at timestamptz, secret jsonb, notification_id bigint)
RETURNING id, event_id, rule_id, state
"""

NOTE_CALL_OFFS = """
INSERT INTO events_calloff AS known (key, happened_at, event_pk, detail)
SELECT DISTINCT ON (key) * FROM json_to_recordset(%(call_offs)s::json)
    AS new (key uuid, happened_at timestamptz, event_pk bigint, detail text)
ORDER BY key, happened_at DESC, event_pk DESC
ON CONFLICT (key)
DO UPDATE SET happened_at = excluded.happened_at, event_pk = excluded.event_pk, detail = excluded.detail
WHERE (known.happened_at, known.event_pk) < (excluded.happened_at, excluded.event_pk)
"""

_OVERTAKEN = """
m.key = ANY(%(keys)s::uuid[]) AND c.key = m.key AND (m.happened_at, m.event_id) < (c.happened_at, c.event_pk)
"""

CALL_OFF_WAITING = f"""{BY_INDEX}
UPDATE events_match m SET state = 'called_off', detail = c.detail, secret = NULL
FROM events_calloff c WHERE {_OVERTAKEN} AND m.state = 'waiting'
"""

# After CALL_OFF_WAITING, which waits for a match that is being handed over. The key has then done its work.
CALL_OFF_NOTIFIED = f"""{BY_INDEX}
UPDATE events_match m SET key = NULL FROM events_calloff c WHERE {_OVERTAKEN} AND m.state = 'notified'
RETURNING m.notification_id
"""
