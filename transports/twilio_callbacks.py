"""Verifies and reads Twilio's callbacks: a message's status, or a reply that opts out."""

import hmac
import re
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest

from transports.base import DeadEnd, ForgedCallback, MalformedCallback, Receipt
from transports.details import clean_detail

STOP_WORDS = frozenset({"CANCEL", "END", "OPTOUT", "QUIT", "REVOKE", "STOP", "STOPALL", "UNSUBSCRIBE"})

_STATUSES = {
    "sent": "sent",
    "delivered": "delivered",
    "read": "read",
    "undelivered": "failed",
    "failed": "failed",
    "canceled": "failed",
}
DEAD_ENDS = {
    "21211": DeadEnd.HARD_BOUNCE,  # Not a valid number.
    "21610": DeadEnd.OPT_OUT,
    "21614": DeadEnd.HARD_BOUNCE,  # Takes no SMS.
    "21635": DeadEnd.HARD_BOUNCE,  # A landline.
    "30006": DeadEnd.HARD_BOUNCE,  # A landline, or a carrier out of reach.
}
_KEY = re.compile(r"[A-Za-z0-9-]{1,128}")
_PHONE = re.compile(r"\+[0-9]{2,15}")


def read_receipts(request: HttpRequest, token: str) -> list[Receipt]:
    try:
        fields, key = list(request.POST.lists()), request.GET.get("key", "")
    except Exception:  # Django refuses an unreadable or oversized request in many ways.
        raise ForgedCallback from None
    given = request.headers.get("X-Twilio-Signature", "").encode(errors="replace")
    # The public address, as a proxy may have changed the scheme and the host.
    urls = _spellings(settings.PUBLIC_URL, request.get_full_path_info())
    if not any(hmac.compare_digest(given, signature(token, url, fields)) for url in urls):
        raise ForgedCallback

    form = {name: values[-1] for name, values in fields}
    status = form.get("MessageStatus") or form.get("SmsStatus")
    if status == "received" or form.get("OptOutType"):
        return _read_inbound(form)
    if not status:
        raise MalformedCallback("It has no MessageStatus.")
    return _read_status(form, status, key)


def signature(token: str, url: str, fields: Iterable[tuple[str, list[str]]]) -> bytes:
    signed = url + "".join(name + value for name, values in sorted(fields) for value in sorted(set(values)))
    return b64encode(hmac.digest(token.encode(), signed.encode(errors="replace"), "sha1"))


def _spellings(base: str, path: str) -> list[str]:
    """Twilio signs some addresses with their port, and some without."""
    parts = urlsplit(base)
    host = parts.netloc.rpartition(":")[0] if parts.port else parts.netloc
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return [f"{parts.scheme}://{netloc}{parts.path}{path}" for netloc in (host, f"{host}:{port}")]


def _read_inbound(form: dict[str, str]) -> list[Receipt]:
    word = form.get("OptOutType") or form.get("Body", "")
    if word.strip().rstrip(".!").upper() not in STOP_WORDS:
        return []
    if not (sender := form.get("From")):
        raise MalformedCallback("It has no From.")
    # Others, such as whatsapp:+1…, opt out of another medium.
    return [Receipt(detail="Replied STOP", dead_ends=[(sender, DeadEnd.OPT_OUT)])] if _PHONE.fullmatch(sender) else []


def _read_status(form: dict[str, str], status: str, key: str) -> list[Receipt]:
    if key and not _KEY.fullmatch(key):
        raise MalformedCallback("The key in its address is not a message's.")
    if status not in _STATUSES:
        return []
    code, to = form.get("ErrorCode", ""), form.get("To", "")
    # A carrier that a short code cannot reach is our sender's limit, and says nothing of the number.
    about_us = code == "30006" and form.get("From", "").isdecimal()
    is_dead = _STATUSES[status] == "failed" and code in DEAD_ENDS and _PHONE.fullmatch(to) and not about_us
    dead_ends = [(to, DEAD_ENDS[code])] if is_dead else []
    detail = clean_detail(f"{status}: error {code}" if code else status)
    return [Receipt(key, _STATUSES[status] if key else "", detail, dead_ends)] if key or dead_ends else []
