"""Topics, and the messages that were set aside."""
