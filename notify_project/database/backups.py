"""Dumps the database to a file, and restores one with all sending on hold."""

import errno
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from django.core.management.base import CommandError
from django.db import connection

from notify_project.database.programs import Account, ClusterError, find_programs
from task_queue import db

TARGET = "--dbname=service=notify"

# In the restore's own transaction, so no worker ever sees the data without the hold.
# Providers and apps may still report on delivery ids that were handed out after the backup. New ones start beyond
# those: at a billion more, or at a number that has grown by 10,000 a second, which also parts two restores of one file.
AFTER_RESTORE = b"""
RESET ALL;
INSERT INTO transports_hold (id, reason) VALUES (1, 'The database was restored from a backup.') ON CONFLICT DO NOTHING;
SELECT setval('notification_api_delivery_id_seq', greatest(nextval('notification_api_delivery_id_seq') + 1000000000,
    10000 * extract(epoch FROM now() - '2026-01-01Z')::bigint));
DELETE FROM task_queue_heartbeat;
ANALYZE;
COMMIT;
"""


def back_up(path: Path) -> None:
    """The file appears whole or not at all, and only its owner can read it."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder, _environment() as env:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        with draft.open("wb") as file, tempfile.TemporaryFile() as errors:
            _require_success(_start("pg_dump", "--format=custom", TARGET, env=env, stdout=file, stderr=errors), errors)
            os.fsync(file.fileno())
        if path.exists():
            raise FileExistsError(errno.EEXIST, "it has appeared meanwhile")
        draft.rename(path)


def restore(path: Path) -> None:
    """All or nothing. COMMIT is sent only once the whole file has been read."""
    if tables := connection.introspection.table_names():
        raise CommandError(
            f"The database already has {len(tables)} tables, and `restore` overwrites nothing. "
            "Point DATABASE_URL at an empty database, or NOTIFY_HOME at a new folder."
        )
    with path.open("rb") as file, tempfile.TemporaryFile() as errors, _environment() as env:
        strict = ("--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", TARGET)
        with _start(
            "psql", *strict, env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=errors, bufsize=0
        ) as psql:
            assert psql.stdin
            try:
                psql.stdin.write(b"BEGIN;\n")
                script = ("--no-owner", "--no-privileges", "--file=-")
                _require_success(_start("pg_restore", *script, stdin=file, stdout=psql.stdin, stderr=errors), errors)
                psql.stdin.write(AFTER_RESTORE)
            except BrokenPipeError:
                pass  # psql has ended, and says why.
        _require_success(psql, errors)


@contextmanager
def _environment() -> Iterator[dict[str, str]]:
    """Describes TARGET in a private file, since arguments show in the list of processes, `sslpassword` among them."""
    database = connection.settings_dict
    parts = {"dbname": database["NAME"], **{name: database[name.upper()] for name in ("host", "port", "user")}}
    lines = [f"{name}={value}" for name, value in (database["OPTIONS"] | parts).items() if value]
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as services:
        print("[notify]", *lines, sep="\n", file=services, flush=True)
        password = {"PGPASSWORD": database["PASSWORD"]} if database["PASSWORD"] else {}
        yield {**os.environ, **password, "PGSERVICEFILE": services.name}


def _start(program: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen([_find(program), "--no-password", *arguments], **options)


def _find(program: str) -> str:
    """That of the server's own version, if it is here."""
    major = int(db.value("SHOW server_version_num")) // 10_000
    try:
        found = shutil.which(program, path=find_programs(Account.for_data(), major))
    except ClusterError:
        found = None
    if found := found or shutil.which(program):
        return found
    raise CommandError(f"There is no `{program}`. Install the client programs of PostgreSQL {major} or newer.")


def _require_success(process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
    if process.wait():
        errors.seek(0)
        lines = errors.read(10_000).decode(errors="replace").splitlines()
        cause = next((line for line in lines if "error" in line.lower()), f"a program ended with {process.returncode}")
        raise CommandError(f"Nothing was written: {cause}")
