"""Django settings, read from the environment."""

from pathlib import Path

import environ

from notify_project.web_settings import *  # noqa: F403

env = environ.Env()
BASE_DIR = Path(__file__).resolve().parent.parent

SECRET_KEY = env.str("SECRET_KEY", "")
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
DATABASES = {"default": env.db("DATABASE_URL")}
TIME_ZONE = env.str("TIME_ZONE", "UTC")
DEFAULT_FROM_EMAIL = env.str("DEFAULT_FROM_EMAIL", "Notify <notify@localhost>")
PUBLIC_URL = env.str("PUBLIC_URL", "http://127.0.0.1:8000")
AUTH_API_URL = env.str("AUTH_API_URL", "")
AUTH_API_TOKEN = env.str("AUTH_API_TOKEN", "")
AUTH_API_TIMEOUT = env.float("AUTH_API_TIMEOUT", 30)
PROVIDER_URLS = {"email": env.str("EMAIL_URL", ""), "sms": env.str("SMS_URL", ""), "push": env.str("PUSH_URL", "")}
CHUNK_SIZE = env.int("CHUNK_SIZE", 1000)
LEASE_SECONDS = env.float("LEASE_SECONDS", 30)
RETRY_BASE_SECONDS = env.float("RETRY_BASE_SECONDS", 30)
MAX_WAIT_SECONDS = env.float("MAX_WAIT_SECONDS", 86400)
POLL_SECONDS = env.float("POLL_SECONDS", 1)

INSTALLED_APPS = [
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django.contrib.postgres",
    "django_crontab",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "notify_project",
    "workers",
    "scheduler",
    "notification_api",
    "mailings",
    "recipients",
    "transports",
    "task_queue",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
ROOT_URLCONF = "notify_project.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

CRONJOBS = [("* * * * *", "django.core.management.call_command", ["run_scheduler"])]
