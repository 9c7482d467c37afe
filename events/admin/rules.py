"""The admin pages for event rules."""
