"""The operators, functions and methods that templates may use, each refusing a huge result before it is made."""

import re
from collections.abc import Callable, Mapping, Sequence
from string import Formatter
from typing import Any

from jinja2 import Undefined
from jinja2.runtime import LoopContext
from markupsafe import Markup

from mailings.rendering.limits import MAX_ITEMS, Refused, built, built_list, require_bits, require_size, size_of
from mailings.rendering.values import Variables, as_text

_MAX_WIDTH = 1000
_MAX_STRIPPED = 100
_PERCENT_FLAGS = re.compile(r"%%|%(?:\([^()]*\))?([-+ #.*(\d]*)")


def check_operator(operator: str, left: Any, right: Any) -> None:
    if operator == "*":
        for repeated, times in (left, right), (right, left):
            if isinstance(repeated, str | list | tuple) and isinstance(times, int):
                require_size(size_of(repeated) * times)
    elif operator == "**" and isinstance(left, int) and isinstance(right, int):
        require_bits((left.bit_length() - 1) * right if left and right > 0 else 0)
    elif operator == "%" and isinstance(left, str):
        check_percent_format(left, right)


def check_percent_format(pattern: str, values: Any) -> None:
    size = size_of(values)
    fields = pattern.count("%")
    # A named value may be used by every field, a positional one only once.
    require_size(fields * (_MAX_WIDTH + (size if isinstance(values, dict) else 0)))
    for flags in _PERCENT_FLAGS.findall(pattern):
        if "*" in flags or "(" in flags:
            raise Refused("a format cannot hold * or nested brackets")
        _check_widths(flags)


def _check_widths(specification: str) -> None:
    if any(int(number) > _MAX_WIDTH for number in re.findall(r"\d+", specification)):
        raise Refused(f"a width or precision is larger than {_MAX_WIDTH}")


def check_replace(text: Any, old: Any, new: Any, count: int | None = None) -> None:
    text = as_text(text)
    if isinstance(old, Markup) or isinstance(new, Markup):
        text = Markup.escape(text)
    # Whether Jinja escapes `old` depends on the mix of safe and plain arguments, so count both forms.
    found = max(str.count(text, as_text(old)), str.count(text, Markup.escape(old)))
    require_size(len(as_text(new)) * (found if count is None or count < 0 else min(found, count)))


def check_strip(text: Any, chars: str | None = None) -> None:
    if chars is not None and len(chars) > _MAX_STRIPPED:
        raise Refused(f"at most {_MAX_STRIPPED} different characters can be stripped")


def check_width(text: Any, width: int = 0, fill: str = " ") -> None:
    require_size(width)


def check_items(items: Any) -> None:
    if len(items) > MAX_ITEMS:
        raise Refused(f"a list has more than {MAX_ITEMS:,} items")


def _check_join(separator: str, items: Any) -> None:
    check_items(items)
    require_size(len(separator) * len(items) + size_of(items))


class _BraceFormatter(Formatter):
    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if "." in field_name or "[" in field_name:
            raise Refused("a format field cannot look inside its value; pass the inner value instead")
        return super().get_field(field_name, args, kwargs)

    def format_field(self, value: Any, format_spec: str) -> str:
        _check_widths(format_spec)
        return built(format(as_text(value) if value is None or isinstance(value, Undefined) else value, format_spec))


_TEXT_METHODS: dict[str, Callable[..., None] | None] = {
    **dict.fromkeys(["upper", "lower", "title", "capitalize", "startswith", "endswith", "isdigit"]),
    **dict.fromkeys(["split", "splitlines", "partition", "removeprefix", "removesuffix", "count", "find"]),
    **dict.fromkeys(["strip", "lstrip", "rstrip"], check_strip),
    **dict.fromkeys(["center", "ljust", "rjust", "zfill"], check_width),
    "replace": check_replace,
    "join": _check_join,
}
METHODS = {*_TEXT_METHODS, "format", "get", "items", "keys", "values", "cycle", "changed"}


def call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(owner, Undefined):
        owner._fail_with_undefined_error()
    size_of(args)
    if isinstance(owner, str) and name == "format":
        return built(_BraceFormatter().vformat(owner, args, kwargs))
    if isinstance(owner, str) and name in _TEXT_METHODS:
        if check := _TEXT_METHODS[name]:
            check(owner, *args, **kwargs)
        return built(getattr(owner, name)(*args, **kwargs))
    if isinstance(owner, dict) and name in ("items", "keys", "values"):
        return built_list(getattr(owner, name)(*args, **kwargs))
    if (isinstance(owner, dict) and name == "get") or (isinstance(owner, LoopContext) and name in ("cycle", "changed")):
        return getattr(owner, name)(*args, **kwargs)
    raise Refused(f"{name}() cannot be used on a value of type {type(owner).__name__}")


def _range(*args: int) -> list[int]:
    numbers = range(*args)
    check_items(numbers[: MAX_ITEMS + 1])
    return built(list(numbers))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "range": _range,
    "dict": lambda **values: built(values),
    "namespace": lambda **values: Variables(values),
}
