"""What came of trying to start a mailing or a reminder."""

import logging
from dataclasses import dataclass
from datetime import datetime

from django.core.exceptions import ValidationError
from django.db import connection

from mailings.data_sources.asking import LookUpFailed
from mailings.models import Mailing
from recipients.directory import DirectoryError
from scheduler.models import Reminder
from task_queue import db

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempt:
    subject: Mailing | Reminder
    summary: str
    failed: bool = False
    retry_at: datetime | None = None
    waits: bool = False


def describe_failure(error: Exception) -> str:
    """In words for staff. A connection that was lost is dropped, so that the caller can record them."""
    if isinstance(error, DirectoryError):
        cause = str(error)
    elif isinstance(error, LookUpFailed):
        cause = error.naming_value
    elif isinstance(error, ValidationError):
        cause = " ".join(f"{field}: {' '.join(messages)}" for field, messages in error.message_dict.items())
    else:
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, db.DATABASE_AWAY):
            connection.close()
        else:
            logger.error("Unexpected error in a hand-over", exc_info=error)
    return db.storable(cause)
