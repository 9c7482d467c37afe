"""The product's settings, plus the app that has the benchmarks' tasks."""

from notify_project.settings import *  # noqa: F403
from notify_project.settings import INSTALLED_APPS

INSTALLED_APPS.append("benchmarks.noop")
