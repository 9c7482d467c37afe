"""Loads the built-in contacts from CSV and xlsx files, as people really save them."""
