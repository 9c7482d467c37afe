"""Django's `migrate`, which first creates the embedded database if that is in use."""

from typing import Any

from django.conf import settings
from django.core.management.commands import migrate

from notify_project.database.cluster import Cluster


class Command(migrate.Command):
    def execute(self, *args: Any, **options: Any) -> str | None:
        if settings.EMBEDDED_DATABASE and not (options["check_unapplied"] or options["plan"]):
            Cluster(settings.EMBEDDED_DATABASE).create()
        return super().execute(*args, **options)
