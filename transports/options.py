"""Reads the numbers among a provider URL's options."""

from collections.abc import Mapping

# No error here repeats the value: in a mistyped URL it may be a piece of the password.

MAX_SECONDS = 86400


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
