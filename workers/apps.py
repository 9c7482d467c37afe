"""The workers' Django app."""

from django.apps import AppConfig


class WorkersConfig(AppConfig):
    name = "workers"

    def ready(self) -> None:
        from workers.rehearsals import running  # noqa: F401 (its task)
