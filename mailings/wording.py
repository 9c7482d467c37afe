"""Plans, durations and money, as people read them."""

from decimal import Decimal

from mailings.plans import CHANNEL_NAMES, Step, Steps, listed

UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


def in_largest_unit(seconds: int) -> tuple[int, str]:
    return next((seconds // size, unit) for unit, size in UNITS.items() if seconds % size == 0)


def duration_text(seconds: int) -> str:
    count, unit = in_largest_unit(seconds)
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def money_text(amount: Decimal) -> str:
    whole, _, fraction = f"{amount or Decimal(0):f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"


def plan_text(plan: Steps) -> str:
    """Such as "Push and inbox, then SMS if not read within 10 minutes"."""
    parts = []
    previous = None
    for step in plan.steps:
        channels = listed([CHANNEL_NAMES[channel] for channel in step.channels], "and")
        parts.append(f"then {channels} {_condition(previous)}" if previous else channels)
        previous = step
    text = ", ".join(parts)
    return text[:1].upper() + text[1:]


def _condition(step: Step) -> str:
    return f"if not {step.until}" + (f" within {duration_text(step.wait_seconds)}" if step.wait_seconds else "")
