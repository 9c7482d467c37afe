"""Fetches profiles for a worker, and leaves a broken directory alone for a while."""

import logging
import time
from collections.abc import Sequence

from recipients.auth_api_http import RefusedError
from recipients.directory import DirectoryError, InvalidProfile, Profile
from recipients.selection import get_directory
from workers.breaker import rest_after

logger = logging.getLogger(__name__)


class ProfileSource:
    def __init__(self) -> None:
        self._failures = 0
        self._rest_until = 0.0
        self._error = ""

    def fetch(self, user_ids: Sequence[str]) -> dict[str, Profile | InvalidProfile]:
        """Raises DirectoryError, whose `retry_after` says how long the directory will now be rested."""
        if time.monotonic() >= self._rest_until:
            try:
                profiles = get_directory().profiles(user_ids)
            except DirectoryError as error:
                if isinstance(error, RefusedError) and error.status in (400, 422):
                    # It may be about these ids alone, so other batches must not wait for it.
                    raise DirectoryError(str(error), rest_after(1)) from error
                logger.warning("The directory is broken: %s", error)
                self._failures += 1
                self._error = str(error)
                self._rest_until = time.monotonic() + rest_after(self._failures, error.retry_after)
            else:
                self._failures = 0
                return profiles
        raise DirectoryError(self._error, self._rest_until - time.monotonic())
