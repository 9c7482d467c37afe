"""The admin pages for runs, deliveries and API tokens."""

from notification_api.admin import deliveries, runs, tokens  # noqa: F401
