"""Decides, just before sending, whether a delivery may go. Each gate is a pure function of the case."""

from collections.abc import Callable
from dataclasses import dataclass

from recipients.addresses import clean_email
from recipients.directory import Profile


@dataclass(slots=True)
class Case:
    """All that the gates may know about one delivery. `address` is filled in on the way."""

    channel: str
    profile: Profile
    has_provider: bool
    address: str = ""


@dataclass(frozen=True, slots=True)
class Skip:
    reason: str
    detail: str = ""


def provider_gate(case: Case) -> Skip | None:
    return None if case.has_provider else Skip("no_provider", f"{case.channel.upper()}_URL is not set.")


def address_gate(case: Case) -> Skip | None:
    if not case.profile.email.strip():
        return Skip("no_address")
    try:
        case.address = clean_email(case.profile.email)
    except ValueError as error:
        return Skip("invalid_address", str(error))
    return None


GATES: tuple[Callable[[Case], Skip | None], ...] = (provider_gate, address_gate)


def first_objection(case: Case) -> Skip | None:
    for gate in GATES:
        if objection := gate(case):
            return objection
    return None
