"""Turns due mailings into runs."""
