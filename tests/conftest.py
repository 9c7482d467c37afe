from datetime import datetime, timedelta

import pytest
from hypothesis import settings as hypothesis_settings
from rest_framework.test import APIClient

from notification_api import tokens
from notification_api.models import ApiToken
from task_queue import clock as queue_clock
from task_queue import db as queue_db
from tests.support.fleet import Fleet
from tests.support.gateway import Gateway
from tests.support.relay import Relay

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


class Clock:
    """Moves the database's clock, and so every process's. It keeps running from wherever it is put."""

    def set(self, moment):
        moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        self._shift(moment - queue_db.value("SELECT statement_timestamp()"))

    def advance(self, **duration):
        self.set(queue_clock.now() + timedelta(**duration))

    def _shift(self, offset):
        body = f"SELECT statement_timestamp() + make_interval(secs => {offset.total_seconds()})"
        queue_db.execute(f"CREATE OR REPLACE FUNCTION queue_now() RETURNS timestamptz LANGUAGE sql STABLE AS '{body}'")


@pytest.fixture
def clock(db):
    moved = Clock()
    yield moved
    moved._shift(timedelta())


@pytest.fixture
def api(db):
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(ApiToken(name='tests'))}")
    return client


@pytest.fixture
def quick(settings):
    """Pauses short enough to live through."""
    settings.POLL_SECONDS = 0.05
    settings.RETRY_BASE_SECONDS = 0.05


@pytest.fixture
def relay(settings):
    with Relay() as server:
        settings.PROVIDER_URLS = {"email": server.url(connections=2), "sms": "", "push": ""}
        yield server


@pytest.fixture
def fleet(transactional_db, tmp_path):
    processes = Fleet(tmp_path)
    yield processes
    processes.close()


@pytest.fixture
def sms(settings):
    """A webhook gateway for SMS at 0.05 a segment. Name it after `relay`, which unsets the other channels."""
    with Gateway() as server:
        settings.PROVIDER_URLS = {**settings.PROVIDER_URLS, "sms": server.webhook_url(price="0.05", connections=2)}
        yield server


@pytest.fixture
def push(settings):
    with Gateway() as server:
        settings.PROVIDER_URLS = {**settings.PROVIDER_URLS, "push": server.webhook_url(connections=2)}
        yield server
