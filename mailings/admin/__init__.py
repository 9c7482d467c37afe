"""The admin pages for what staff write."""

from mailings.admin import data_sources, mailings, plans, templates  # noqa: F401
