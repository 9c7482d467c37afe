"""The task queue's Django app."""

from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.utils.module_loading import autodiscover_modules

from task_queue import db


class TaskQueueConfig(AppConfig):
    name = "task_queue"
    verbose_name = "Task queue"

    def ready(self) -> None:
        connection_created.connect(db.name_lost_connections)
        autodiscover_modules("tasks")
