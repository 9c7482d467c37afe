# From the repository's root: docker build -f deploy/Dockerfile -t notify .
FROM python:3.11-slim-bookworm AS build
# Such as "kafka,celery".
ARG EXTRAS=""
COPY . /src
RUN python -m venv /opt/notify \
    && /opt/notify/bin/pip install --no-cache-dir --constraint /src/requirements.txt "/src${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim-bookworm
# For `backup`, `restore` and `dbshell`. Debian 12 has version 15, which reads no newer server.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home --home-dir /var/lib/notify notify
COPY --from=build /opt/notify /opt/notify
ENV PATH=/opt/notify/bin:$PATH NOTIFY_HOME=/var/lib/notify LOG_FORMAT=json PYTHONUNBUFFERED=1
USER notify
WORKDIR /var/lib/notify
EXPOSE 8000
CMD ["gunicorn", "notify_project.wsgi", "--bind=0.0.0.0:8000", "--workers=2", "--threads=4", "--no-control-socket"]
