"""The demo's sample data."""

from notify_project.demo.seeding import seed

__all__ = ["seed"]
