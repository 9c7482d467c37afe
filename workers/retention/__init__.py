"""Deletes what has grown old, a batch at a time."""
