"""Capture, whose outage is a database that takes no writes."""

from contextlib import contextmanager

from django.db import connection

from tests.transports.rigs import Rig
from transports.models import CapturedMessage


@contextmanager
def outage():
    with connection.cursor() as cursor:
        cursor.execute("SET default_transaction_read_only = on")
    yield
    connection.close()


@contextmanager
def rig():
    yield Rig("capture://", lambda: list(CapturedMessage.objects.order_by("id")), outage)


RIGS = {"capture": rig}
