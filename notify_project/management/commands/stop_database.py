"""`stop_database`: stops the embedded database, which commands other than `up` leave running."""

from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from notify_project.database.cluster import Cluster


class Command(BaseCommand):
    help = "Stops the embedded database. The next command that needs it starts it again."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.EMBEDDED_DATABASE:
            raise CommandError("DATABASE_URL is set, so the embedded database is not in use.")
        cluster = Cluster(settings.EMBEDDED_DATABASE)
        outcome = "Stopped the embedded database" if cluster.stop() else "No embedded database is running"
        self.stdout.write(f"{outcome} in {cluster.folder}.")
