"""The Django project: settings, URLs, the `up` command and the embedded database."""
