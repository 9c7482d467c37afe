"""What a transport is given, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar


@dataclass(frozen=True, eq=False)
class Provider:
    """One configured account: a provider URL, taken apart. Only `name` is fit for a log or a page."""

    name: str
    channel: str
    scheme: str
    host: str = ""
    port: int | None = None
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    path: str = field(default="", repr=False)
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    connections: int = 1
    timeout: float = 30.0


@dataclass(slots=True)
class Message:
    """One rendered message for one address."""

    delivery_id: int
    key: str  # Unique in the world, and the same on every attempt. Letters, digits and hyphens.
    channel: str
    user_id: str
    to: str
    to_name: str = ""
    subject: str = ""
    text: str = ""
    html: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)


class Verdict(StrEnum):
    ACCEPTED = "accepted"  # The provider took the message.
    RETRY = "retry"  # It did not take this message now. Spends an attempt.
    UNKNOWN = "unknown"  # It may have taken the message without saying so.
    REJECTED = "rejected"  # It will never take this message for this recipient.
    BROKEN = "broken"  # It would take no message at all now. Blames no recipient.


@dataclass(frozen=True, slots=True)
class Result:
    verdict: Verdict
    detail: str = ""  # The provider's own words, shown to staff. Never a secret.
    retry_after: float = 0.0  # The least number of seconds that the provider asked us to wait.


class Transport(ABC):
    """Speaks one protocol. A worker makes one instance per connection, and uses it from one thread."""

    channels: ClassVar[frozenset[str]]
    option_names: ClassVar[frozenset[str]] = frozenset()  # URL options of its own, beside the common ones.
    default_connections: ClassVar[int] = 10

    def __init__(self, provider: Provider) -> None:
        """Check the provider's settings, raising ValueError with the cause. Opens no connection."""
        self.provider = provider

    @abstractmethod
    def send(self, message: Message) -> Result:
        """Send one message. Every network call has a time-out, and every failure is a Result."""

    def close(self) -> None:  # noqa: B027
        """Drop the connection, if any. A later `send` opens a new one."""
