"""The admin pages for topics and the messages that were set aside."""
