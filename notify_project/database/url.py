"""Turns a PostgreSQL URL into Django's database settings."""

import re
from typing import Any

import psycopg2
from psycopg2.extensions import parse_dsn

from notify_project.environment import SettingError

# A server that vanishes without closing its connections is noticed in about 30 seconds.
CONNECTION_OPTIONS = {
    "application_name": "notify",
    "connect_timeout": "10",
    "keepalives": "1",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# An @ anywhere but after the login means that a password was not escaped. libpq would take the rest of it for the
# host or the database, and print it in its errors.
SHAPE = re.compile(r"postgres(ql)?://([^@/]*@)?[^@/?]*(/[^@?]*)?(\?.*)?")
MALFORMED = (
    "DATABASE_URL must be a PostgreSQL URL such as postgres://user:password@host:5432/name, "
    "with any @, / or % in the password percent-encoded."
)


def database_settings(url: str) -> dict[str, Any]:
    try:
        parts = parse_dsn(url) if SHAPE.fullmatch(url) else {}
    except (psycopg2.ProgrammingError, UnicodeError):
        raise SettingError(MALFORMED) from None
    ports = filter(None, parts.get("port", "").split(","))
    if not parts.get("dbname") or not all(re.fullmatch(r"[0-9]{1,5}", p) and 0 < int(p) < 65536 for p in ports):
        raise SettingError(MALFORMED)
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": parts.pop("dbname"),
        "USER": parts.pop("user", ""),
        "PASSWORD": parts.pop("password", ""),
        "HOST": parts.pop("host", ""),
        "PORT": parts.pop("port", ""),
        "OPTIONS": CONNECTION_OPTIONS | parts,
        "CONN_MAX_AGE": 300,
        "CONN_HEALTH_CHECKS": True,
        # A server-side cursor outlives its transaction, which PgBouncer's transaction mode cannot follow.
        "DISABLE_SERVER_SIDE_CURSORS": True,
    }
