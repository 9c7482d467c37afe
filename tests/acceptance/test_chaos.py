"""Mailings go out through every kind of fault. `make chaos` runs this at full size."""

import os
import random
import re
from collections import Counter, defaultdict
from contextlib import closing

import pytest
from django.core.management import call_command
from django.db import connection

from notification_api.models import Run
from notify_project.database.cluster import Cluster
from notify_project.database.url import database_settings
from task_queue import db
from tests.support.auth_api import FakeAuthApi
from tests.support.chaos import BUSY_FAULTS, IDLE_FAULTS, Chaos
from tests.support.factories import make_contacts, make_run, outcomes_of
from tests.support.fleet import Fleet
from tests.support.relay import Relay

RECIPIENTS = int(os.environ.get("CHAOS_RECIPIENTS", 5000))
FAULTS = int(os.environ.get("CHAOS_FAULTS", len(BUSY_FAULTS) + len(IDLE_FAULTS)))
SEED = int(os.environ.get("CHAOS_SEED", 1))

# Half of the recipients are one long mailing. The rest come in waves, one for each fault.
WAVE = -(-RECIPIENTS // 2 // FAULTS)
PARTIAL_RUNS = """
SELECT count(*) FROM notification_api_run run
WHERE recipients IS DISTINCT FROM (SELECT sum(size) FROM notification_api_chunk WHERE run_id = run.id)
"""


@pytest.fixture
def cluster(tmp_path, django_db_blocker):
    """A server of this test's own, since it will be crashed."""
    server = Cluster(tmp_path / "postgres")
    server.create()
    server.start()
    usual = dict(connection.settings_dict)
    with django_db_blocker.unblock():
        connection.close()
        connection.settings_dict.update(database_settings(server.url))
        try:
            call_command("migrate", verbosity=0)
            yield server
        finally:
            connection.close()
            connection.settings_dict.update(usual)
            server.stop(immediate=True)


def make_users():
    users = [{"id": str(n), "email": f"user{n}@example.com", "categories": ["long"]} for n in range(RECIPIENTS // 2)]
    for user in users[:WAVE]:
        user["categories"] += ["wave", "poisoned"]
    users[1]["email"] = "refused@example.com"
    users[2]["email"] = ""
    return [*users, {"id": "10x", "email": "poison@example.com", "categories": ["poisoned"]}]


def header(message, name):
    """Not through the parser, which takes a millisecond a message."""
    return re.search(rf"^{name}: (.*?)\r$".encode(), message.raw, re.MULTILINE)[1].decode()


def test_nobody_is_lost_and_repeats_are_bounded(cluster, tmp_path):
    rng, users = random.Random(SEED), make_users()
    busy = [BUSY_FAULTS[n % len(BUSY_FAULTS)] for n in range(FAULTS - len(IDLE_FAULTS))]
    faults = rng.sample(busy, len(busy)) + IDLE_FAULTS
    allowed_repeats = 0
    with Relay() as relay, FakeAuthApi(users, page_size=max(WAVE // 3, 1)) as auth:
        relay.on_rcpt = lambda address: "550 5.1.1 No such user" if address.startswith("refused") else None
        with Chaos(Fleet(tmp_path), cluster, relay, auth, rng) as chaos:
            chaos.launch("long", priority="low")
            for fault in faults:
                print(f"{len(relay.messages):>7,} received, then: {fault.__name__}")
                allowed_repeats += fault(chaos)
                assert db.value(PARTIAL_RUNS) == 0
            chaos.wait_until_done(chaos.mailings)

    received = defaultdict(lambda: defaultdict(list))
    for message in relay.messages:
        received[header(message, "Subject")][message.to].append(header(message, "Message-ID"))
    totals = Counter()
    for mailing in chaos.mailings:
        [category] = mailing.context["user_categories"]
        audience = [user for user in users if category in user["categories"]]
        totals += check_mailing(mailing, audience, received[mailing.title])
    print(
        f"Seed {SEED}, {len(faults)} faults, {chaos.deaths.total()} processes killed "
        f"({chaos.killed_in_hand_over} times before a hand-over's commit): {dict(totals)}; "
        f"{allowed_repeats} repeats were allowed."
    )
    assert totals["recipients"] >= RECIPIENTS
    assert totals["repeats"] <= allowed_repeats
    assert "Traceback" not in chaos.fleet.output


def check_mailing(mailing, audience, received):
    run = Run.objects.get(mailing_id=mailing.pk)
    deliveries = {delivery.user_id: delivery for delivery in run.deliveries.all()}
    assert set(deliveries) == {user["id"] for user in audience}
    fates = {"refused": ("failed", "rejected"), "poison": ("failed", "crashed_worker"), "": ("skipped", "no_address")}
    totals = Counter(recipients=len(audience))
    for user in audience:
        delivery, message_ids = deliveries[user["id"]], received.pop(user["email"], [])
        assert (delivery.state, delivery.reason) == fates.get(user["email"].partition("@")[0], ("sent", ""))
        assert len(set(message_ids)) == (delivery.state == "sent")
        repeats = max(len(message_ids) - 1, 0)
        assert repeats <= delivery.rescues + delivery.unknown_sends, "a repeat that the record does not explain"
        totals.update({delivery.state: 1, "repeats": repeats})
    assert not received
    assert outcomes_of(run) == Counter(delivery.state for delivery in deliveries.values())
    assert run.recipients == len(audience)
    return totals


def test_a_worker_stops_on_sigterm_even_while_the_database_is_down(cluster, tmp_path):
    make_run(make_contacts(5))
    with Relay() as relay, closing(Fleet(tmp_path)) as fleet:
        fleet.env |= {"EMAIL_URL": relay.url(), "LEASE_SECONDS": "1"}
        relay.hold()
        worker = fleet.start("run_worker")
        relay.wait_for(1)
        cluster.stop()
        relay.release()
        worker.terminate()
        assert worker.wait(60) == 0
