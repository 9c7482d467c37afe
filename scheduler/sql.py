"""The scheduler's bulk SQL."""

# Returns the users who have had neither this threshold nor a nearer one.
NOTE_REMINDED = """
INSERT INTO scheduler_reminded AS known (reminder_id, expires_on, threshold, user_id)
SELECT %(reminder)s, %(expires_on)s, %(threshold)s, unnest(%(user_ids)s::text[])
ON CONFLICT (expires_on, reminder_id, user_id)
DO UPDATE SET threshold = excluded.threshold WHERE known.threshold > excluded.threshold
RETURNING user_id
"""
