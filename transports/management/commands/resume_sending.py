"""The `resume_sending` command."""

from typing import Any

from django.core.management.base import BaseCommand

from transports import hold


class Command(BaseCommand):
    help = "Ends the hold that `hold_sending` or `restore` began."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write("Sending is resumed." if hold.end() else "Sending was not on hold.")
