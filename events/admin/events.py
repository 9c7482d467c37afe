"""The admin pages that show what became of each event."""
