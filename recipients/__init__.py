"""The directory that users come from."""
