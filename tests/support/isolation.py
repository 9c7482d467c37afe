"""Keeps a test run, and the processes that it starts, away from the developer's own installation."""

import os
import re
import tempfile
import uuid
from pathlib import Path

from notify_project.database.cluster import Cluster

REPOSITORY = Path(__file__).resolve().parents[2]
# .env.example lists every setting; a test holds it to that.
SETTING_NAMES = frozenset(re.findall(r"^# ?([A-Z_]+)=", (REPOSITORY / ".env.example").read_text(), re.MULTILINE))


def isolate_environment() -> None:
    """Runs once: xdist's workers inherit the result, and so share one folder and one server."""
    if "NOTIFY_TEST_FOLDER" in os.environ:
        return
    for name in SETTING_NAMES:
        os.environ.pop(name, None)
    folder = Path(tempfile.gettempdir(), f"notify-tests-{uuid.uuid4().hex}")
    os.environ.update(
        NOTIFY_TEST_FOLDER=str(folder),
        NOTIFY_HOME=str(folder / "home"),
        NOTIFY_ENV_FILE=os.devnull,
        SECRET_KEY="only-for-tests",
    )
    os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL") or throwaway_cluster().url


def run_folder() -> Path:
    return Path(os.environ["NOTIFY_TEST_FOLDER"])


def throwaway_cluster() -> Cluster:
    return Cluster(run_folder() / "postgres", fsync=False)
