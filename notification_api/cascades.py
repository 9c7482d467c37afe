"""Moves cascades on, many at a time: starts their next steps, cancels needless deliveries and counts their ends."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from mailings.plans import Steps
from notification_api import costs, sql
from notification_api.cascade_rules import Move, Rules, Seen, decide, user_outcome
from notification_api.models import Nudge, Run
from notification_api.tally import Changes
from task_queue import clock, db, wakeup

BATCH = 500


@dataclass(slots=True)
class LockedCascade:
    id: int
    run_pk: int
    user_id: str
    version_pk: int
    step: int
    look_again_at: datetime | None
    outcome: str
    deliveries: list[Seen] = field(default_factory=list)


def advance_nudged() -> int:
    """One batch. Returns how many nudges it took."""
    with db.watched_transaction():
        nudges = db.rows(sql.TAKE_NUDGES, limit=BATCH)
        if nudges:
            advance(lock(set(nudges)))
    return len(nudges)


def advance_now(run_pk: int, user_id: str) -> None:
    with db.watched_transaction():
        advance(lock([(run_pk, user_id)]))


def lock(users: Collection[tuple[int, str]]) -> list[LockedCascade]:
    """The cascades of these pairs of run and user id, locked to the end of the caller's transaction."""
    params = {"runs": [run_pk for run_pk, _ in users], "user_ids": [user_id for _, user_id in users]}
    return [LockedCascade(*row) for row in db.rows(sql.LOCK_CASCADES, **params)]


def advance(cascades: list[LockedCascade]) -> None:
    _load_deliveries(cascades)
    runs = Run.objects.only("plan", "rank", "unit_prices", "started_at", "ttl_seconds").in_bulk(
        {cascade.run_pk for cascade in cascades}
    )
    rules = {pk: Rules(Steps.from_json(run.plan), costs.paid_channels(run), run.expires_at) for pk, run in runs.items()}
    now, changes = clock.now(), Changes()
    moves = []
    for cascade in cascades:
        # One that has ended stays ended: a late receipt can only change how its user is counted.
        move = (
            Move(is_over=True)
            if cascade.outcome
            else decide(rules[cascade.run_pk], cascade.step, cascade.deliveries, now)
        )
        moves.append((cascade, move))
    _cancel_needless(moves, changes)

    changed, starts, nudges = [], [], []
    for cascade, move in moves:
        run = runs[cascade.run_pk]
        if move.next_step:
            starts += _start_next_step(cascade, rules[run.pk].plan, run.rank, changes)
        elif move.look_again_at and move.look_again_at != cascade.look_again_at:
            cascade.look_again_at = move.look_again_at
            nudges.append(Nudge(run=run, user_id=cascade.user_id, rank=run.rank, due_at=move.look_again_at))
        elif not (move.is_over and _count_end(cascade, changes)):
            continue
        changed.append(cascade)
    if starts:
        db.execute(sql.START_STEPS, deliveries=json.dumps(starts))
        wakeup.wake(sql.DELIVERIES)
    Nudge.objects.bulk_create(nudges)
    _save(changed)
    changes.save()


def _load_deliveries(cascades: list[LockedCascade]) -> None:
    found = defaultdict(list)
    params = {"runs": [cascade.run_pk for cascade in cascades], "user_ids": [cascade.user_id for cascade in cascades]}
    for run_pk, user_id, *row in db.rows(sql.CASCADE_DELIVERIES, **params):
        found[run_pk, user_id].append(Seen(*row))
    for cascade in cascades:
        cascade.deliveries = found[cascade.run_pk, cascade.user_id]


def _cancel_needless(moves: list[tuple[LockedCascade, Move]], changes: Changes) -> None:
    """One that is already on its way is left to finish, and nudges its cascade when it does."""
    needless = {seen.id: (cascade, seen) for cascade, move in moves for seen in move.needless}
    for (delivery_id,) in db.rows(sql.CANCEL_NEEDLESS, ids=list(needless)) if needless else ():
        cascade, seen = needless[delivery_id]
        seen.state, seen.reason = "cancelled", "not_needed"
        changes.count_delivery(cascade.run_pk, seen.state, seen.reason, seen.channel, +1)


def _start_next_step(cascade: LockedCascade, plan: Steps, rank: int, changes: Changes) -> list[dict[str, object]]:
    cascade.step, cascade.look_again_at = cascade.step + 1, None
    channels = set(plan.steps[cascade.step - 1].channels)
    for seen in cascade.deliveries:
        if seen.step == cascade.step:  # From before a retry.
            if user_outcome([seen]) in ("", "sent"):
                channels.remove(seen.channel)
            else:
                changes.count_delivery(cascade.run_pk, seen.state, seen.reason, seen.channel, -1)
    if not channels:
        Nudge.objects.create(run_id=cascade.run_pk, user_id=cascade.user_id, rank=rank)
    row = {"run_id": cascade.run_pk, "user_id": cascade.user_id, "version": cascade.version_pk, "rank": rank}
    return [{**row, "step": cascade.step, "channel": channel} for channel in sorted(channels)]


def _count_end(cascade: LockedCascade, changes: Changes) -> bool:
    outcome = user_outcome(cascade.deliveries)
    if outcome in ("", cascade.outcome):
        return False
    if cascade.outcome:
        changes.count_recipient(cascade.run_pk, cascade.outcome, -1)
    changes.count_recipient(cascade.run_pk, outcome, +1)
    cascade.outcome = outcome
    return True


def _save(cascades: list[LockedCascade]) -> None:
    if cascades:
        db.execute(
            sql.MOVE_CASCADES,
            ids=[cascade.id for cascade in cascades],
            steps=[cascade.step for cascade in cascades],
            times=[cascade.look_again_at for cascade in cascades],
            outcomes=[cascade.outcome for cascade in cascades],
        )
