"""Tries a sample event against the rules. It stores and sends nothing, though it does call the data sources."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from django.utils.translation import gettext as _

from events import rulebook
from events.inner import InnerEvent
from events.models.rules import EventRule
from events.rulebook import Rule, Unfit
from mailings.content import CompiledContent
from mailings.data_sources.asking import LookUpFailed, resolve_now
from mailings.previews import Preview, preview
from recipients.directory import DirectoryError, InvalidProfile, Profile
from recipients.selection import get_directory
from task_queue import clock


@dataclass
class Finding:
    rule: EventRule
    matches: bool = False
    reasons: list[str] = field(default_factory=list)  # Why it does not match or, if it does, why it would send nothing.
    due_at: datetime | None = None
    messages: list[Preview] = field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    findings: list[Finding]
    calls_off: list[EventRule]
    other_types: list[str]


def try_event(event: InnerEvent) -> Trial:
    rules = rulebook.current()
    findings = [_finding(rule, event) for rule in rules.rules.values() if rule.row.event_type == event.type]
    calls_off = [rule.row for rule, _key in rules.called_off_by(event)]
    others = {rule.row.event_type for rule in rules.rules.values()} - {event.type}
    return Trial(sorted(findings, key=lambda finding: not finding.matches), calls_off, sorted(others))


def _finding(rule: Rule, event: InnerEvent) -> Finding:
    reasons = [check.why_not(event.data) for check in rule.unmet(rule.conditions, event.data)]
    finding = Finding(rule.row, matches=not reasons and rule.row.enabled, reasons=reasons)
    if not rule.row.enabled:
        finding.reasons = [_("The rule is switched off."), *reasons]
    if not reasons:  # Also for a rule that is off, so that it can be tried before it is switched on.
        try:
            _follow(rule, event, finding)
        except LookUpFailed as error:
            finding.reasons.append(error.naming_value)
        except (Unfit, DirectoryError) as error:
            finding.reasons.append(str(error))
    return finding


def _follow(rule: Rule, event: InnerEvent, finding: Finding) -> None:
    rule.key_of(event)
    now, outside = clock.now(), resolve_now(rule.questions(event))
    finding.due_at = rule.due_at(event, min(event.time or now, now), outside)
    finding.reasons += [check.why_not(outside) for check in rule.unmet(rule.due_conditions, outside)]
    if (expires_at := rule.expires_at(finding.due_at)) and expires_at <= now:
        finding.reasons.append(_("Its time to live has already run out."))
    row = EventRule.objects.get(pk=rule.row.pk)  # The rulebook's row is shared, and must not keep a template.
    content, profile = CompiledContent(row.template.content()), _profile(event)
    values = {**rule.notification(event, finding.due_at, outside, False).values, "title": row.name}
    channels = dict.fromkeys(row.frozen_plan().channels)
    finding.messages = [preview(content, channel, profile, values, row.is_promo) for channel in channels]


def _profile(event: InnerEvent) -> Profile:
    found = get_directory().profiles([event.user_id]).get(event.user_id) if event.user_id else None
    if event.to:
        to: dict[str, Any] = event.to
        return replace(found if isinstance(found, Profile) else Profile(event.user_id), **to)
    if isinstance(found, InvalidProfile):
        raise Unfit(found.problem)
    if found is None:
        raise Unfit(_("The directory does not know this user."))
    return found
