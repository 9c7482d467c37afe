"""Accepts chunks, and owns runs, deliveries and their reports."""
