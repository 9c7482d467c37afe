"""The admin pages for contacts, consent, suppressions and address checks."""

from recipients.admin import checks, consent, contacts  # noqa: F401
