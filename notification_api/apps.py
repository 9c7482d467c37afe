"""The Notification API's Django app."""

from django.apps import AppConfig


class NotificationApiConfig(AppConfig):
    name = "notification_api"
    verbose_name = "Notifications"
