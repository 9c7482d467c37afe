"""Registers the app and its system check."""

from django.apps import AppConfig
from django.core import checks
from django.utils.translation import gettext_lazy as _

from transports.checks import check_provider_urls


class TransportsConfig(AppConfig):
    name = "transports"
    verbose_name = _("Transports")

    def ready(self) -> None:
        checks.register(check_provider_urls, "providers")
