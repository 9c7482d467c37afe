"""The built-in contacts, what any directory's users allow, and what is known of their addresses."""

from recipients.models.checks import AddressCheck, CheckDay
from recipients.models.consent import Channel, Consent, LinkKey, Suppression
from recipients.models.contacts import Category, Contact, ContactQuerySet
from recipients.models.imports import ContactImport, ImportPart

__all__ = [
    "AddressCheck",
    "Category",
    "Channel",
    "CheckDay",
    "Consent",
    "Contact",
    "ContactImport",
    "ContactQuerySet",
    "ImportPart",
    "LinkKey",
    "Suppression",
]
