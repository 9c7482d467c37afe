"""Reads the numbers among a provider URL's options."""

import re
from collections.abc import Mapping
from decimal import Decimal

# No error here repeats the value: in a mistyped URL it may be a piece of the password.

MAX_SECONDS = 86400
MIN_RATE, MAX_RATE = 0.00001, 1_000_000  # The least is about one a day.

_MONEY = re.compile(r"[0-9]{1,6}(\.[0-9]{1,6}0*)?|\.[0-9]{1,6}0*")


def seconds(options: Mapping[str, str], name: str, default: float) -> float:
    try:
        value = float(options.get(name, default))
    except ValueError:
        value = 0
    if not 0 < value <= MAX_SECONDS:
        raise ValueError(f"the option {name} must be a number of seconds above 0, up to {MAX_SECONDS}")
    return value


def whole_number(options: Mapping[str, str], name: str, default: int, most: int) -> int:
    try:
        value = int(options.get(name, default))
    except ValueError:
        value = 0
    if not 1 <= value <= most:
        raise ValueError(f"the option {name} must be a whole number from 1 to {most}")
    return value


def per_second(options: Mapping[str, str], name: str) -> float | None:
    if name not in options:
        return None
    try:
        value = float(options[name])
    except ValueError:
        value = 0
    if not MIN_RATE <= value <= MAX_RATE:
        raise ValueError(f"the option {name} must be a number of messages a second, from {MIN_RATE:.5f} to {MAX_RATE}")
    return value


def money(options: Mapping[str, str], name: str) -> Decimal:
    text = options.get(name, "0")
    if not _MONEY.fullmatch(text):
        raise ValueError(f"the option {name} must be an amount such as 0.0075: under a million, with up to 6 decimals")
    return Decimal(text)
