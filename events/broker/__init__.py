"""Reads events from Kafka, and sets aside the messages that hold none."""
