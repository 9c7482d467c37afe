"""A task queue on PostgreSQL."""
