"""Runs a Notify command: the `manage.py` of an installed copy."""

from notify_project.cli import main

if __name__ == "__main__":
    main()
