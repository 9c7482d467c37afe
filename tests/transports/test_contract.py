"""What every transport promises. A new one joins with a rig in RIGS."""

from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import pytest
from django.db import connection

from tests.support.relay import Relay
from tests.transports.helpers import message
from transports.base import Verdict
from transports.models import CapturedMessage
from transports.providers import TRANSPORTS


@dataclass
class Rig:
    url: str
    received: Callable[[], list]  # In order, each with `to`, `subject` and `text`.
    outage: Callable[[], AbstractContextManager]


@contextmanager
def smtp_rig(**offers):
    with Relay(**offers) as relay:

        @contextmanager
        def outage():
            relay.stop()
            yield
            relay.start()

        yield Rig(relay.url(), lambda: relay.messages, outage)


@contextmanager
def capture_rig():
    @contextmanager
    def outage():
        with connection.cursor() as cursor:
            cursor.execute("SET default_transaction_read_only = on")
        yield
        connection.close()

    yield Rig("capture://", lambda: list(CapturedMessage.objects.order_by("id")), outage)


RIGS = {
    "capture": capture_rig,
    "smtp": smtp_rig,
    "smtp+tls": lambda: smtp_rig(tls="starttls", login=("ann", "hunter2")),
    "smtps": lambda: smtp_rig(tls="implicit", login=("ann", "hunter2")),
}


@pytest.fixture(
    params=[pytest.param(s, marks=[pytest.mark.django_db(transaction=True)] * (s == "capture")) for s in RIGS]
)
def rig(request):
    with RIGS[request.param]() as ready:
        yield ready


def test_every_scheme_has_a_rig():
    assert set(RIGS) == set(TRANSPORTS)


def test_each_message_arrives_once_and_in_order(rig, connect):
    transport = connect(rig.url)
    verdicts = [transport.send(message(n, to=f"user{n}@example.com")).verdict for n in range(5)]
    assert verdicts == [Verdict.ACCEPTED] * 5
    assert [each.to for each in rig.received()] == [f"user{n}@example.com" for n in range(5)]


def test_any_script_arrives_intact(rig, connect):
    words = "Привет, 世界, مرحبا 🎉 O'Neil & <Co>"
    connect(rig.url).send(message(subject=words, text=f"{words}\n.\n{words}"))
    [received] = rig.received()
    assert (received.subject, received.text) == (words, f"{words}\n.\n{words}")


def test_nul_and_lone_surrogates_do_not_stop_a_message(rig, connect):
    odd = "a\0b\ud800c"
    sent = message(user_id=odd, to_name=odd, subject=odd, text=odd, html=odd, headers={"X-Note": odd})
    assert connect(rig.url).send(sent).verdict == Verdict.ACCEPTED
    assert len(rig.received()) == 1


def test_sends_again_after_being_closed(rig, connect):
    transport = connect(rig.url)
    transport.close()
    transport.send(message(1))
    transport.close()
    transport.close()
    assert transport.send(message(2)).verdict == Verdict.ACCEPTED
    assert len(rig.received()) == 2


def test_an_outage_is_broken_with_a_cause_and_ends_by_itself(rig, connect):
    transport = connect(rig.url)
    transport.send(message(1))
    with rig.outage():
        result = transport.send(message(2))
    assert result.verdict == Verdict.BROKEN
    assert result.detail
    assert result.detail.isprintable()
    assert "hunter2" not in result.detail
    assert transport.send(message(2)).verdict == Verdict.ACCEPTED
    assert len(rig.received()) == 2
