"""Rules, events, and what the broker's consumers keep."""

from events.models import broker, events, rules  # noqa: F401
