"""The Django project: settings, URLs, the `up` command and the embedded database."""

__version__ = "0.1.0"
