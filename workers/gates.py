"""Decides, just before sending, whether a delivery may go. Each gate is a pure function of the case."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from mailings.windows import zone_named
from recipients.addresses import clean_email, clean_phone
from recipients.directory import Profile
from workers.terms import RunTerms


@dataclass(slots=True)
class Case:
    """All that the gates may know about one delivery. They narrow `addresses`, and set `good_until`."""

    terms: RunTerms
    channel: str
    profile: Profile
    now: datetime
    addresses: list[str]
    opted_out: bool = False
    suppressed: Mapping[str, str] | None = None
    good_until: datetime | None = None

    @property
    def zone(self) -> ZoneInfo:
        return zone_named(self.profile.time_zone) or self.terms.zone


@dataclass(frozen=True, slots=True)
class Objection:
    state: str
    reason: str
    detail: str = ""
    until: datetime | None = None


EXPIRED = Objection("expired", "expired")


def addresses_of(channel: str, profile: Profile) -> list[str] | Objection:
    if channel == "inbox":
        return [profile.id]
    if channel == "push":
        addresses = [token for token in dict.fromkeys(profile.push_tokens) if token.strip()]
    else:
        given, clean = (profile.email, clean_email) if channel == "email" else (profile.phone, clean_phone)
        try:
            addresses = [clean(given)] if given.strip() else []
        except ValueError as error:
            return Objection("skipped", "invalid_address", str(error))
    return addresses or Objection("skipped", "no_address")


def consent_gate(case: Case) -> Objection | None:
    return Objection("skipped", "unsubscribed") if case.opted_out and case.terms.is_promo else None


def suppression_gate(case: Case) -> Objection | None:
    if not case.suppressed:
        return None
    usable = [address for address in case.addresses if address not in case.suppressed]
    if not usable:
        return Objection("skipped", "suppressed", case.suppressed[case.addresses[0]])
    case.addresses = usable
    return None


def window_gate(case: Case) -> Objection | None:
    if case.terms.window is None or case.channel == "inbox":
        return None
    opens, case.good_until = case.terms.window.span(case.now, case.zone)
    if opens <= case.now:
        return None
    if case.terms.expires_at and case.terms.expires_at <= opens:
        return Objection("expired", "expired", "It would have been stale when the send window opened.")
    return Objection("waiting", "send_window", f"Until {opens.astimezone(case.zone):%H:%M} {case.zone.key}.", opens)


GATES: tuple[Callable[[Case], Objection | None], ...] = (consent_gate, suppression_gate, window_gate)


def first_objection(case: Case) -> Objection | None:
    for gate in GATES:
        if objection := gate(case):
            return objection
    return None
