"""The SQL of an import. Its tables are temporary, and end with its one transaction."""

_COLUMNS = """line int, id text COLLATE "C", email text, phone text, name text, email_confirmed boolean,
    push_tokens text[], time_zone text, language text, subscription_expires_at date, attributes jsonb,
    categories text[]"""

BEGIN = f"""
SET LOCAL work_mem = '64MB'; SET LOCAL gin_pending_list_limit = '64MB'; SET LOCAL jit = off;
CREATE TEMPORARY TABLE staged ({_COLUMNS}) ON COMMIT DROP
"""

STAGE = f"INSERT INTO staged SELECT * FROM json_to_recordset(%(rows)s::json) AS given ({_COLUMNS})"

# Sending goes on meanwhile: only other writers wait.
LOCK = "LOCK recipients_contact IN SHARE ROW EXCLUSIVE MODE"

# A row is the contact with its id; else the one with its email address; else, if it has neither, with its phone number.
RESOLVE = """
ANALYZE staged (id, email, phone);
CREATE TEMPORARY TABLE resolved ON COMMIT DROP AS
WITH by_phone AS (
    SELECT phone, min(id) AS id, count(*) AS owners FROM recipients_contact
    WHERE phone <> '' AND phone IN (SELECT phone FROM staged WHERE id IS NULL AND email IS NULL) GROUP BY phone),
matched AS (
    SELECT s.line, lower(s.email) COLLATE "C" AS email, s.phone, coalesce(s.id, by_email.id, by_phone.id) AS target,
        coalesce(by_id.id, by_email.id, by_phone.id) IS NOT NULL AS is_known,
        CASE WHEN by_email.id <> s.id THEN by_email.id END AS email_owner, coalesce(owners, 0) > 1 AS is_shared
    FROM staged s
    LEFT JOIN recipients_contact by_id ON by_id.id = s.id
    LEFT JOIN recipients_contact by_email ON by_email.email <> '' AND lower(by_email.email) = lower(s.email)
    LEFT JOIN by_phone ON s.id IS NULL AND s.email IS NULL AND by_phone.phone = s.phone),
judged AS (
    SELECT line, target, is_known, email_owner, is_shared, nullif(least(
        min(line) OVER (PARTITION BY coalesce('i' || target, 'e' || email, 'p' || phone) COLLATE "C"),
        CASE WHEN email IS NOT NULL THEN min(line) OVER (PARTITION BY email) END), line) AS repeats
    FROM matched)
SELECT *, CASE WHEN repeats IS NOT NULL THEN 'repeated' WHEN email_owner IS NOT NULL OR is_shared THEN 'bad'
    WHEN is_known THEN 'updated' ELSE 'created' END AS verdict
FROM judged;
ANALYZE resolved (line, verdict)
"""

COUNT = "SELECT verdict, count(*) FROM resolved GROUP BY verdict"

EXAMPLES = "SELECT line, repeats, email_owner FROM resolved WHERE verdict = %(verdict)s ORDER BY line LIMIT %(limit)s"


def _part(verdict: str) -> str:
    return f"""(SELECT s.*, r.target FROM staged s JOIN resolved r USING (line) WHERE verdict = '{verdict}'
        AND s.line > %(after)s AND s.line <= %(to)s AND r.line > %(after)s AND r.line <= %(to)s) AS s"""


CREATE = f"""
INSERT INTO recipients_contact (id, name, email, email_confirmed, phone, push_tokens, time_zone, language,
    subscription_expires_at, attributes, categories)
SELECT coalesce(id, gen_random_uuid()::text), coalesce(name, ''), coalesce(email, ''), coalesce(email_confirmed, false),
    coalesce(phone, ''), coalesce(push_tokens, '{{}}'), coalesce(time_zone, ''), coalesce(language, ''),
    subscription_expires_at, coalesce(attributes, '{{}}'), coalesce(categories, '{{}}')
FROM {_part("created")}
"""

_KEPT_IF_BLANK = (
    "name",
    "email",
    "phone",
    "push_tokens",
    "time_zone",
    "language",
    "subscription_expires_at",
    "categories",
)
# A new address is not confirmed because the old one was.
_MERGED = {name: f"coalesce(s.{name}, c.{name})" for name in _KEPT_IF_BLANK} | {
    "email_confirmed": "coalesce(s.email_confirmed, c.email_confirmed AND "
    "(lower(s.email) = lower(c.email)) IS NOT FALSE)",
    "attributes": "c.attributes || coalesce(s.attributes, '{}')",
}

UPDATE = f"""
UPDATE recipients_contact c SET ({", ".join(_MERGED)}) = ({", ".join(_MERGED.values())})
FROM {_part("updated")}
WHERE c.id = s.target
    AND ({", ".join(f"c.{name}" for name in _MERGED)}) IS DISTINCT FROM ({", ".join(_MERGED.values())})
"""

# Until PostgreSQL has statistics, it reads an audience with a much slower plan.
END = "DROP TABLE staged, resolved; ANALYZE recipients_contact"
