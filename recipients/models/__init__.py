"""The built-in contacts, and what any directory's users allow."""

from recipients.models.consent import Channel, Consent, LinkKey, Suppression
from recipients.models.contacts import Category, Contact, ContactQuerySet

__all__ = ["Category", "Channel", "Consent", "Contact", "ContactQuerySet", "LinkKey", "Suppression"]
