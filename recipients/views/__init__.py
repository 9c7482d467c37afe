"""The REST routes for contacts, consent and suppressions."""
