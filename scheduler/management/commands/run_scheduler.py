"""The `run_scheduler` command."""

import signal
import time
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from notification_api import runs
from scheduler.passes import start_due_mailings
from task_queue import db


class Command(BaseCommand):
    help = "Starts the mailings whose time has come. Exits non-zero if any could not be started."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--loop", action="store_true", help="Keep making passes, in place of cron")

    def handle(self, *args: Any, loop: bool, **options: Any) -> None:
        if loop:
            self._loop()
            return
        started, failed = self._make_pass()
        if options["verbosity"]:
            self.stdout.write(f"{started} started, {failed} failed." if started or failed else "Nothing is due.")
        if failed:
            raise CommandError(f"{failed} of {started + failed} due mailings could not be started.")

    def _make_pass(self) -> tuple[int, int]:
        started = failed = 0
        for attempt in start_due_mailings():
            stream = self.stderr if attempt.failed else self.stdout
            stream.write(f"Mailing {attempt.mailing.pk} {attempt.mailing.title!r}: {attempt.summary}")
            stream.flush()
            started += not attempt.failed
            failed += attempt.failed
        if abandoned := runs.abandon_overdue():
            self.stdout.write(f"Abandoned {abandoned} runs whose chunks did not all arrive within a day.")
        return started, failed

    def _loop(self) -> None:
        # Stopping at any point is safe: a hand-over that has not committed leaves nothing behind.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            while True:
                try:
                    self._make_pass()
                except Exception as error:
                    db.recover(error)
                time.sleep(settings.POLL_SECONDS * 2)
        except KeyboardInterrupt:
            return
