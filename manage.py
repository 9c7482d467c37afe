#!/usr/bin/env python3
"""Runs a Notify command from a checkout."""

import sys

if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Error: Notify needs Python 3.11 or newer. Run `make install`, then use .venv/bin/python manage.py")

    from notify_project.cli import main

    main()
