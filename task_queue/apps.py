"""The task queue's Django app."""

from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class TaskQueueConfig(AppConfig):
    name = "task_queue"
    verbose_name = "Task queue"

    def ready(self) -> None:
        autodiscover_modules("tasks")
