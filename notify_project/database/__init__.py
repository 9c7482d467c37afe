"""Reaches PostgreSQL: the server that DATABASE_URL names, or the embedded one."""
