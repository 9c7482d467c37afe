"""The SQL of an import. Its tables are temporary, and end with its one transaction."""

_COLUMNS = """line int, id text COLLATE "C", email text, phone text, name text, email_confirmed boolean,
    push_tokens text[], time_zone text, language text, subscription_expires_at date, attributes jsonb,
    categories text[]"""

BEGIN = f"""
SET LOCAL work_mem = '64MB'; SET LOCAL gin_pending_list_limit = '64MB'; SET LOCAL jit = off;
SET LOCAL maintenance_work_mem = '128MB';
CREATE TEMPORARY TABLE staged ({_COLUMNS}) ON COMMIT DROP
"""

STAGE = f"INSERT INTO staged SELECT * FROM json_to_recordset(%(rows)s::json) AS given ({_COLUMNS})"

# Only other writers wait for this one.
LOCK = "LOCK recipients_contact IN SHARE ROW EXCLUSIVE MODE"

# A row is the contact with its id; else the one with its email address; else, if it has neither, with its phone number.
# Only rows that are not simply new get a verdict. Hashes narrow the search for repeats, which spares two large sorts.
RESOLVE = """
ANALYZE staged (line, id, email, phone);
CREATE TEMPORARY TABLE matched ON COMMIT DROP AS
WITH by_phone AS (
    SELECT phone, min(id) AS id, count(*) AS owners FROM recipients_contact
    WHERE phone <> '' AND phone IN (SELECT phone FROM staged WHERE id IS NULL AND email IS NULL) GROUP BY phone)
SELECT s.line, lower(s.email) COLLATE "C" AS email, coalesce(by_id.id, by_email.id, by_phone.id) AS known,
    coalesce('i' || coalesce(s.id, by_email.id, by_phone.id), 'e' || lower(s.email), 'p' || s.phone) COLLATE "C" AS key,
    CASE WHEN by_email.id <> s.id THEN by_email.id END AS email_owner, owners > 1 AS is_shared
FROM staged s
LEFT JOIN recipients_contact by_id ON by_id.id = s.id
LEFT JOIN recipients_contact by_email ON by_email.email <> '' AND lower(by_email.email) = lower(s.email)
LEFT JOIN by_phone ON s.id IS NULL AND s.email IS NULL AND by_phone.phone = s.phone;
ANALYZE matched (line, known);
CREATE TEMPORARY TABLE judged ON COMMIT DROP AS
WITH spelled AS NOT MATERIALIZED (
    SELECT line, key FROM matched UNION ALL SELECT line, '@' || email FROM matched WHERE email IS NOT NULL),
doubled AS (
    SELECT hash FROM (
        SELECT hash, lag(hash) OVER (ORDER BY hash)
        FROM (SELECT hashtextextended(key, 0) AS hash FROM spelled) AS hashed) AS in_order
    WHERE hash = lag),
repeated AS (
    SELECT line, min(first) AS repeats FROM (
        SELECT line, min(line) OVER (PARTITION BY key) AS first FROM spelled
        WHERE hashtextextended(key, 0) IN (TABLE doubled)) AS alike
    WHERE first < line GROUP BY line)
SELECT line, known, repeats, email_owner, CASE WHEN repeats IS NOT NULL THEN 'repeated'
    WHEN email_owner IS NOT NULL OR is_shared THEN 'bad' ELSE 'updated' END AS verdict
FROM matched LEFT JOIN repeated USING (line) WHERE known IS NOT NULL OR repeats IS NOT NULL;
ANALYZE judged (line, verdict)
"""

COUNT = "SELECT verdict, count(*) FROM judged GROUP BY verdict"

EXAMPLES = "SELECT line, repeats, email_owner FROM judged WHERE verdict = %(verdict)s ORDER BY line LIMIT %(limit)s"

# Those that this role may drop and build again, if the table holds at most so many rows.
SPARE_INDEXES = """
SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class ON pg_class.oid = indrelid
WHERE indrelid = 'recipients_contact'::regclass AND pg_has_role(relowner, 'USAGE')
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)
    AND NOT EXISTS (SELECT FROM recipients_contact OFFSET %(rows)s)
"""

_PART = "s.line > %(after)s AND s.line <= %(to)s"

# In the order of their ids, which keeps the primary key's pages at hand.
CREATE = f"""
INSERT INTO recipients_contact (id, name, email, email_confirmed, phone, push_tokens, time_zone, language,
    subscription_expires_at, attributes, categories)
SELECT coalesce(id, gen_random_uuid()::text), coalesce(name, ''), coalesce(email, ''), coalesce(email_confirmed, false),
    coalesce(phone, ''), coalesce(push_tokens, '{{}}'), coalesce(time_zone, ''), coalesce(language, ''),
    subscription_expires_at, coalesce(attributes, '{{}}'), coalesce(categories, '{{}}')
FROM staged s WHERE {_PART} AND NOT EXISTS (SELECT FROM judged WHERE line = s.line) ORDER BY 1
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
FROM staged s JOIN judged USING (line)
WHERE {_PART} AND verdict = 'updated' AND c.id = known
    AND ({", ".join(f"c.{name}" for name in _MERGED)}) IS DISTINCT FROM ({", ".join(_MERGED.values())})
"""

# Until PostgreSQL has statistics, it reads an audience with a much slower plan.
END = "DROP TABLE staged, matched, judged; ANALYZE recipients_contact"
