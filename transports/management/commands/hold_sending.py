"""The `hold_sending` command."""

from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from transports import hold


class Command(BaseCommand):
    help = "Stops all workers from sending, within two seconds, until `resume_sending`. Messages wait."
    requires_system_checks = []  # It must work in an incident, whatever else is wrong.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--reason", default="", help="Shown to staff in the admin")

    def handle(self, *args: Any, reason: str, **options: Any) -> None:
        state = "is now on hold" if hold.begin(reason) else "was on hold already"
        self.stdout.write(f"All sending {state}. `resume_sending` ends that.")
