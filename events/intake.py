"""Takes events in: drops repeats, matches the rest against the rules, and hands over what is due at once."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from events import call_offs, rulebook, sql
from events.inner import InnerEvent
from events.models.events import Match
from events.rulebook import Rule, Unfit
from events.tasks import AdvanceMatch
from notification_api import notifications
from task_queue import db
from task_queue.api import enqueue_many

State = Match.State


@dataclass(frozen=True, slots=True)
class _Stored:
    event: InnerEvent
    pk: int
    happened_at: datetime
    received_at: datetime
    is_sensitive: bool


class _NewMatch(msgspec.Struct):
    event_pk: int
    rule_id: uuid.UUID
    happened_at: datetime
    state: str = State.WAITING.value
    detail: str = ""
    key: uuid.UUID | None = None
    due_at: datetime | None = None
    secret: dict[str, Any] | None = None
    notification_id: int | None = None


def accept(events: Sequence[InnerEvent]) -> int:
    """All or none, in the caller's transaction if there is one. Returns how many were new."""
    with db.watched_transaction():
        rules = rulebook.current()
        stored = _store(events, rules.sensitive_types)
        call_offs.apply(
            [
                call_offs.New(key, each.happened_at, each.pk, f"{each.event.type} {each.event.id}")
                for each in stored
                for _, key in rules.called_off_by(each.event)
            ]
        )
        _add_matches([(each, rule) for each in stored for rule in rules.matching(each.event)])
    return len(stored)


def _store(events: Sequence[InnerEvent], sensitive: set[str]) -> list[_Stored]:
    first_places = {event.digest: place for place, event in reversed(list(enumerate(events)))}
    rows = [
        {
            "place": place,
            "digest": digest,
            "source": (event := events[place]).source,
            "name": event.id,
            "type": event.type,
            "user_id": event.user_id,
            "to": event.to,
            "data": None if event.type in sensitive else event.data,
            "time": event.time,
        }
        for digest, place in first_places.items()
    ]
    new = db.rows(sql.TAKE_EVENTS, events=msgspec.json.encode(rows).decode())
    return [_Stored(events[place], pk, at, now, events[place].type in sensitive) for place, pk, at, now in new]


def _add_matches(pairs: list[tuple[_Stored, Rule]]) -> None:
    if not pairs:
        return
    matches = [_new_match(each, rule) for each, rule in pairs]
    overtaking = call_offs.latest({match.key for match in matches})
    due_now = []
    for match, (each, rule) in zip(matches, pairs, strict=True):
        if match.state != State.WAITING:
            continue
        if detail := call_offs.overtaken_by(overtaking.get(match.key), each.happened_at, each.pk):
            match.state, match.detail = State.CALLED_OFF.value, detail
        elif match.due_at and match.due_at <= each.received_at and not rule.row.look_ups:
            due_now.append((match, rule.notification(each.event, match.due_at, {}, each.is_sensitive)))
        elif each.is_sensitive:
            match.secret = each.event.data
    for (match, _), pk in zip(due_now, notifications.add([new for _, new in due_now]), strict=True):
        match.state, match.notification_id = State.NOTIFIED.value, pk
    added = db.rows(sql.ADD_MATCHES, matches=msgspec.json.encode(matches).decode())
    waiting = {(event_pk, rule_id): pk for pk, event_pk, rule_id, state in added if state == State.WAITING}
    tasks = defaultdict(list)
    for match, (each, rule) in zip(matches, pairs, strict=True):
        if match.state == State.WAITING:
            run_at = max(match.due_at or each.received_at, each.received_at)
            tasks[rule.row.priority, run_at].append(AdvanceMatch(waiting[match.event_pk, match.rule_id]))
    for (priority, run_at), alike in tasks.items():
        enqueue_many(alike, priority=priority, run_at=run_at)


def _new_match(each: _Stored, rule: Rule) -> _NewMatch:
    match = _NewMatch(each.pk, rule.row.pk, each.happened_at)
    try:
        match.key = rule.key_of(each.event)
        rule.questions(each.event)  # So that a missing parameter shows now, and not when it falls due.
        match.due_at = None if rule.timing_key else rule.due_at(each.event, each.happened_at, {})
    except Unfit as error:
        match.state, match.detail = State.FAILED.value, str(error)
    return match
