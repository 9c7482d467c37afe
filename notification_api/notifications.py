"""Takes single notifications, each with its own values, into the day's open run of the rule that made them."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any


@dataclass(frozen=True, eq=False)
class Origin:
    """What a rule's notifications share. Pass one object for all of a rule's."""

    id: uuid.UUID
    title: str
    template_id: uuid.UUID
    plan_id: uuid.UUID | None = None
    is_promo: bool = False
    priority: str = "normal"
    send_window: dict[str, str] | None = None
    time_zone: str = ""
    budget: Decimal | None = None


@dataclass(frozen=True)
class New:
    origin: Origin
    user_id: str  # Normalised. Blank where `to` stands in for a user.
    values: dict[str, Any]
    to: dict[str, str] = field(default_factory=dict)  # "email" and "phone", which override the profile's.
    expires_at: datetime | None = None
    is_sensitive: bool = False


def add(new: Sequence[New]) -> list[int]:
    """Queue them for sending now, in the caller's transaction. Returns their ids, in order."""
    raise NotImplementedError


def call_off(ids: Collection[int]) -> None:
    """Whatever these notifications have not yet sent ends as cancelled."""
    raise NotImplementedError
