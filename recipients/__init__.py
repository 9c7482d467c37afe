"""The directory that users come from, their consent, and suppressed addresses."""
