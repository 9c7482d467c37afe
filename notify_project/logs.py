"""Sends every process's log to standard error."""

LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")


def logging_settings(level: str) -> dict[str, object]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(name)s[%(process)d] %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        "root": {"handlers": ["stderr"], "level": level},
        "loggers": {
            # Replaces Django's own handlers, which log only under DEBUG and mail errors to the admins.
            "django": {"handlers": [], "level": "INFO" if level == "DEBUG" else level},
            "axes": {"level": "ERROR"},  # It announces itself at each start. Failed logins show in the admin.
            # Its lower levels print whole URLs, which may hold secrets.
            "urllib3": {"level": "ERROR"},
        },
    }
