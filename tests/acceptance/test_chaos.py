"""Mailings go out through every kind of fault. `make chaos` runs this at full size."""

import os
import random
import re
from collections import Counter, defaultdict
from contextlib import closing

from notification_api.models import InboxMessage, Run
from task_queue import db
from tests.support.auth_api import FakeAuthApi
from tests.support.chaos import BUDGET, BUSY_FAULTS, IDLE_FAULTS, SMS_PRICE, Chaos
from tests.support.factories import assert_tally_agrees, make_contacts, make_run, outcomes_of, report_of
from tests.support.fleet import Fleet
from tests.support.gateway import Gateway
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


def make_users():
    users = [
        {"id": str(n), "email": f"user{n}@example.com", "phone": f"+4477009{n:05}", "categories": ["long"]}
        for n in range(RECIPIENTS // 2)
    ]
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
    with Relay() as relay, Gateway() as gateway, FakeAuthApi(users, page_size=max(WAVE // 3, 1)) as auth:
        relay.on_rcpt = lambda address: "552 5.2.2 Mailbox full" if address.startswith("refused") else None
        with Chaos(Fleet(tmp_path), cluster, relay, gateway, auth, rng) as chaos:
            chaos.launch("long", priority="low")
            for place, fault in enumerate(faults):
                chaos.wait_until_received(0.85 * RECIPIENTS * place / len(faults))  # Spreads the faults out.
                print(f"{len(relay.messages):>7,} received, then: {fault.__name__}")
                allowed_repeats += fault(chaos)
                assert db.value(PARTIAL_RUNS) == 0
                chaos.read_some_inboxes()
            chaos.wait_until_done(chaos.mailings)

    received = defaultdict(lambda: defaultdict(list))
    for message in relay.messages:
        received[header(message, "Subject")][message.to].append(header(message, "Message-ID"))
    texts = Counter(int(request.json["delivery_id"]) for request in gateway.accepted)
    totals = Counter()
    for mailing in chaos.mailings:
        [category] = mailing.context["user_categories"]
        audience = [user for user in users if category in user["categories"]]
        run = Run.objects.get(mailing_id=mailing.pk)
        totals += check_email(run, audience, received[mailing.title])
        if mailing.plan:
            totals += check_cascade(run, texts)
        assert_tally_agrees(run)
    print(
        f"Seed {SEED}, {len(faults)} faults, {chaos.deaths.total()} processes killed "
        f"({chaos.killed_in_hand_over} times before a hand-over's commit): {dict(totals)}; "
        f"{allowed_repeats} repeats were allowed."
    )
    assert totals["recipients"] >= RECIPIENTS
    assert min(totals["sms sent"], totals["sms outcome_unknown"], totals["sms not_needed"]) > 0
    assert totals["repeats"] <= allowed_repeats
    assert "Traceback" not in chaos.fleet.output


def check_email(run, audience, received):
    deliveries = {delivery.user_id: delivery for delivery in run.deliveries.filter(channel="email")}
    assert set(deliveries) == {user["id"] for user in audience}
    fates = {"refused": ("failed", "rejected"), "poison": ("failed", "crashed_worker"), "": ("skipped", "no_address")}
    totals = Counter(recipients=len(audience))
    for user in audience:
        delivery, message_ids = deliveries[user["id"]], received.pop(user["email"], [])
        if delivery.reason == "not_needed":  # Its user read the inbox while it waited for the relay.
            assert run.deliveries.filter(user_id=user["id"], state="read").exists()
            assert len(message_ids) <= delivery.rescues + delivery.unknown_sends
        else:
            assert (delivery.state, delivery.reason) == fates.get(user["email"].partition("@")[0], ("sent", ""))
            assert len(set(message_ids)) == (delivery.state == "sent")
        repeats = max(len(message_ids) - 1, 0)
        assert repeats <= delivery.rescues + delivery.unknown_sends, "a repeat that the record does not explain"
        totals.update({delivery.state: 1, "repeats": repeats})
    assert not received
    by_email = Counter(delivery.state for delivery in deliveries.values())
    assert outcomes_of(run) == ({"sent": len(audience)} if run.is_cascade else by_email)  # The inbox reaches all.
    assert run.recipients == len(audience)
    return totals


def check_cascade(run, texts):
    inboxes = {delivery.user_id: delivery for delivery in run.deliveries.filter(channel="inbox")}
    assert InboxMessage.objects.filter(pk__in=[each.pk for each in inboxes.values()]).count() == run.recipients
    totals, by_sms = Counter(), {delivery.user_id: delivery for delivery in run.deliveries.filter(channel="sms")}
    for user_id, inbox in inboxes.items():
        sms = by_sms.get(user_id)
        fate = (sms.reason or sms.state) if sms else "not_needed"
        copies = {"sent": [1], "outcome_unknown": [0, 1], "budget_exceeded": [0], "not_needed": [0]}[fate]
        assert (texts[sms.pk] if sms else 0) in copies
        assert fate != "not_needed" or inbox.state == "read"
        totals[f"sms {fate}"] += 1
    paid = SMS_PRICE * (totals["sms sent"] + totals["sms outcome_unknown"])
    assert report_of(run).progress.cost == run.budget.spent == paid <= BUDGET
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
