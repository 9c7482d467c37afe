"""The `run_worker` command."""

import logging
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from transports.providers import providers
from workers.processes import run_workers

logger = logging.getLogger(__name__)

MAX_PROCESSES = 64


class Command(BaseCommand):
    help = "Runs tasks and sends deliveries. On SIGTERM or Ctrl-C it finishes what is in flight and frees the rest."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--processes", type=int, default=1, metavar="N", help="Worker processes (default: 1)")
        parser.add_argument("--drain", action="store_true", help="Exit once nothing is due or in flight")

    def handle(self, *args: Any, processes: int, drain: bool, **options: Any) -> None:
        if not 1 <= processes <= MAX_PROCESSES:
            raise CommandError(f"--processes must be from 1 to {MAX_PROCESSES}.")
        names = [provider.name for found in providers().values() for provider in found]
        logger.info("Worker started. Providers: %s", ", ".join(names))
        run_workers(processes, drain)
