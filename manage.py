#!/usr/bin/env python3
"""Runs a Notify command from a checkout."""

from notify_project.cli import main

if __name__ == "__main__":
    main()
