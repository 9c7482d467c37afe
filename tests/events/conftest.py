import itertools

import pytest

from tests.support.factories import make_template


@pytest.fixture
def rule(api):
    """Makes a rule through the API, and returns its id."""

    def make(text="Order {{ event.order_id }}", **fields):
        template = make_template(subject="News", body_text=text, sms_text=text)
        given = {"name": "Arrived", "event_type": "order.arrived", "template": template.pk} | fields
        answer = api.post("/api/v1/event-rules/", given)
        assert answer.status_code == 201, answer.json()
        return answer.json()["id"]

    return make


@pytest.fixture
def post(api):
    """Posts one event for user 1. Its data is the keyword arguments."""
    numbers = itertools.count(1)

    def send(type="order.arrived", fields=None, **data):
        event = {"id": f"e-{next(numbers)}", "type": type, "user_id": "1", "data": data} | (fields or {})
        answer = api.post("/api/v1/events/", event)
        assert answer.status_code == 202, answer.json()

    return send
