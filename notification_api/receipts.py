"""Applies receipts. A delivery's state only moves forward, whatever their order and however often they come."""

from notification_api import cascades, sql
from notification_api.models import Delivery
from notification_api.tally import Changes, outcome_of
from task_queue import clock, db, wakeup

# Failed is below delivered: if one attempt or one device got the message, the user did.
ORDER = ("", "sent", "failed", "delivered", "read")


def apply(delivery_id: int, status: str, detail: str = "") -> None:
    """A receipt for a delivery that is gone, or was never sent, changes nothing."""
    with db.watched_transaction():
        deliveries = Delivery.objects.filter(pk=delivery_id)
        cascade = cascades.lock(deliveries.filter(in_cascade=True).values_list("run", "user_id", "notification_id"))
        delivery = deliveries.select_for_update().first()
        if delivery is None or (delivery.in_cascade and not cascade):  # Retention deletes cascades first.
            return
        if delivery.state in Delivery.UNFINISHED:
            moved = _keep_for_the_worker(delivery, status, db.storable(detail))
        else:
            moved = _move_forward(delivery, status, db.storable(detail))
        if moved and cascade:
            cascades.advance(cascade)  # Now, and not by a nudge, so that a waiting SMS cannot slip out first.


def _keep_for_the_worker(delivery: Delivery, status: str, detail: str) -> bool:
    """The provider was quicker than our own commit, or answered for a send whose worker died."""
    was_tried = delivery.state == Delivery.State.SENDING or delivery.attempts or delivery.rescues
    if not was_tried or ORDER.index(status) <= ORDER.index(delivery.receipt):
        return False
    delivery.receipt, delivery.detail, delivery.due_at = status, detail, clock.now()
    delivery.save(update_fields=["receipt", "detail", "due_at"])
    wakeup.wake(sql.DELIVERIES)
    return True


def _move_forward(delivery: Delivery, status: str, detail: str) -> bool:
    if delivery.state in Delivery.REACHED or delivery.reason == "undelivered":
        known = delivery.state
    elif delivery.unknown_sends or delivery.rescues:
        known = ""  # It was given up, but an attempt may have got through.
    else:
        return False
    if ORDER.index(status) <= ORDER.index(known):
        return False

    changes, now = Changes(), clock.now()
    _count(changes, delivery, -1)
    delivery.state, delivery.sent_at = status, delivery.sent_at or now
    if status == "failed":
        delivery.reason, delivery.detail = "undelivered", detail
    elif delivery.reason:
        delivery.reason = delivery.detail = ""
    if status in ("delivered", "read"):
        delivery.delivered_at = delivery.delivered_at or now
    if status == "read":
        delivery.read_at = now
    delivery.save(update_fields=["state", "reason", "detail", "sent_at", "delivered_at", "read_at"])
    _count(changes, delivery, +1)
    changes.save()
    return True


def _count(changes: Changes, delivery: Delivery, change: int) -> None:
    changes.count_delivery(
        delivery.run_id, delivery.state, delivery.reason, delivery.channel, change, delivery.provider
    )
    if not delivery.in_cascade:
        changes.count_recipient(delivery.run_id, outcome_of(delivery.state), change)
