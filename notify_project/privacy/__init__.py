"""Exports and erases all that is held about one person."""
