"""SEND_ONLY_TO, which keeps a staging installation's messages from real users."""

from django.conf import settings


def allows(*names: str) -> bool:
    """Whether any of these addresses or user ids may be written to."""
    listed: frozenset[str] = settings.SEND_ONLY_TO
    return not listed or any(not listed.isdisjoint(_spellings(name)) for name in names if name)


def _spellings(name: str) -> list[str]:
    """The setting keeps only the start of a long device token."""
    return [name.lower(), "@" + name.rpartition("@")[2].lower()] if "@" in name else [name[:128]]
