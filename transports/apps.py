"""Registers the app and its system check."""

from django.apps import AppConfig
from django.core import checks

from transports.checks import check_provider_urls


class TransportsConfig(AppConfig):
    name = "transports"

    def ready(self) -> None:
        checks.register(check_provider_urls, "providers")
