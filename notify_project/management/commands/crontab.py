"""django-crontab's `crontab`, made to report failures and to write a line that finds this installation."""

import os
import shlex
import shutil
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError
from django_crontab.crontab import Crontab
from django_crontab.management.commands import crontab

from notify_project.command_runner import require_migrated_database


class Command(crontab.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        if options["subcommand"] == "run":
            # django-crontab would log a traceback every minute, and exit 0.
            require_migrated_database()
            Crontab().run_job(options["jobhash"])
            return
        if not shutil.which(Crontab().settings.CRONTAB_EXECUTABLE):
            raise CommandError("There is no `crontab` program. Install cron, or run `run_scheduler --loop` instead.")
        if options["subcommand"] == "add":
            self._add(options)
        else:
            super().handle(*args, **options)

    def _add(self, options: dict[str, Any]) -> None:
        with Crontab(**options) as table:
            demo = " NOTIFY_DEMO=1" if settings.DEMO else ""
            env_file = os.environ.get("NOTIFY_ENV_FILE")
            file = f" NOTIFY_ENV_FILE={_quote(os.path.abspath(env_file))}" if env_file else ""
            table.settings.COMMAND_PREFIX = f"NOTIFY_HOME={_quote(settings.NOTIFY_HOME)}{file}{demo}"
            table.settings.PYTHON_EXECUTABLE = _quote(sys.executable)
            table.settings.DJANGO_MANAGE_PATH = _quote(settings.MANAGE_SCRIPT)
            table.remove_jobs()
            table.add_jobs()


def _quote(path: object) -> str:
    """django-crontab quotes nothing, and cron reads a bare % as a line break."""
    return shlex.quote(str(path)).replace("%", r"\%")
