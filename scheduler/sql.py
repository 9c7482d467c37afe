"""The scheduler's bulk SQL."""

# Returns the users who have had neither this threshold nor a nearer one.
NOTE_REMINDED = """
INSERT INTO scheduler_reminded AS known (reminder_id, expires_on, threshold, user_id)
SELECT %(reminder)s, %(expires_on)s, %(threshold)s, unnest(%(user_ids)s::text[])
ON CONFLICT (expires_on, reminder_id, user_id)
DO UPDATE SET threshold = excluded.threshold WHERE known.threshold > excluded.threshold
RETURNING user_id
"""

# Returns a row to the first caller of the day.
TAKE_CLEAN_UP_DAY = """
INSERT INTO scheduler_cleanupday AS known (id, asked_on)
SELECT 1, %(today)s WHERE NOT EXISTS (SELECT FROM scheduler_cleanupday WHERE asked_on = %(today)s)
ON CONFLICT (id) DO UPDATE SET asked_on = excluded.asked_on WHERE known.asked_on IS DISTINCT FROM excluded.asked_on
RETURNING id
"""
