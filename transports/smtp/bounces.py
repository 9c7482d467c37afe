"""Tells a refusal that says the mailbox is gone from one that is about us. In doubt, it is about us."""

import re

# RFC 3463 and 7505: no such mailbox, no such domain, moved away, a domain that takes no mail, disabled.
GONE_CODES = frozenset({"5.1.1", "5.1.2", "5.1.6", "5.1.10", "5.2.1"})

_REFUSAL = re.compile(r"(?P<basic>5\d\d) (?:#?(?P<enhanced>[245]\.\d{1,3}\.\d{1,3})\b)?")
_ANY_ENHANCED = re.compile(r"(?<![\d.])[45]\.\d{1,3}\.\d{1,3}(?!\.?\d)")
_ADDRESS_OR_LINK = re.compile(r"\S*(?:@|://)\S*")
_MAILBOX = r"(?:user|mailbox|recipient|account|address|domain)"
_GONE = re.compile(
    rf"\b(?:no such|unknown|non-?existent) (?:local |e-?mail )?{_MAILBOX}\b|\binvalid (?:mailbox|recipient)\b"
    rf"|\b{_MAILBOX} (?:is |was |has been )?(?:unknown|not found|does not exist|doesn't exist|no longer exists)"
    r"|\b(?:mailbox|recipient) (?:is |was |has been )?(?:disabled|deactivated)"
)
# Servers put these under the codes above too: Postfix an unknown sender, and Gmail a flooded mailbox.
_ABOUT_US = re.compile(
    r"\b(?:sender|sending|from address|mail from|return.path|helo|ehlo|client|your (?:account|address|domain|ip)"
    r"|auth\w*|log ?in|policy|spam\w*|block\w*|blacklist\w*|reputation|spf|dkim|dmarc|relaying|denied|not permitted"
    r"|quota|full|storage|rate|too (?:many|large|big|quickly)|size|content|virus|temporar\w*)\b"
)


def is_hard_bounce(refusal: str) -> bool:
    """`refusal` is the server's reply on one line, from its code on."""
    if not (codes := _REFUSAL.match(refusal)):
        return False
    words = _words(refusal)
    if _ABOUT_US.search(words):
        return False
    if codes["enhanced"] in GONE_CODES:
        return True
    says_no_more = set(_ANY_ENHANCED.findall(words)) <= {"5.0.0", *GONE_CODES}
    return codes["basic"] in ("550", "551", "553") and says_no_more and bool(_GONE.search(words))


def blames_us(refusal: str) -> bool:
    """Whether the same refusal may await every other recipient."""
    codes = _REFUSAL.match(refusal)
    enhanced = (codes and codes["enhanced"]) or ""
    if enhanced.startswith("5.2.") or "mailbox" in _words(refusal):  # Full, or disabled.
        return False
    return enhanced.startswith(("5.3.", "5.6.", "5.7.")) or bool(_ABOUT_US.search(_words(refusal)))


def _words(refusal: str) -> str:
    """An address such as spam@example.com says nothing."""
    return " ".join(_ADDRESS_OR_LINK.sub("", refusal).lower().split())
