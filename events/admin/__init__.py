"""The admin pages for rules, events and the broker's topics."""

from events.admin import broker, events, rules  # noqa: F401
