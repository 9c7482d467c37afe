"""Which SMTP refusals suppress an address."""

import pytest

from tests.support.relay import Relay
from tests.transports.helpers import message
from transports.base import DeadEnd, Verdict
from transports.smtp.bounces import is_hard_bounce


@pytest.mark.parametrize(
    "refusal",
    [
        "550 5.1.1 <spam.sender@example.com>: Recipient address rejected: User unknown in relay recipient table",
        "550 5.1.1 Nobody here, see https://example.com/policy",
        "553 5.1.2 Host unknown",
        "551 5.1.6 Moved away",
        "556 5.1.10 Null MX",
        "550 5.2.1 This account is disabled",
        "550 No such user here",
        "550 5.0.0 <ann@example.com>... User unknown",
        "551 User <ann@example.com> does not exist",
        "553 Mailbox has been disabled (#5.2.1)",
    ],
)
def test_a_mailbox_that_is_gone_is_a_hard_bounce(refusal):
    assert is_hard_bounce(refusal)


@pytest.mark.parametrize(
    "refusal",
    [
        "450 4.1.1 User unknown",
        "550 4.1.1 User unknown",
        "550",
        "550 Requested action not taken: mailbox unavailable",
        "550 Account disabled",
        "550 Sender verify failed: unknown user",
        "550 Unknown user (#5.7.1)",
        "550 5.1.1 <notify@example.org>: Sender address rejected: User unknown",
        "550 5.1.2 Relaying denied",
        "553 5.1.7 No such user",
        "553 5.1.8 Domain does not exist",
        "550 5.1.11 Something else",
        "550 5.2.1 This user is receiving mail at too high a rate",
        "552 5.2.2 Mailbox full",
        "552 5.3.4 Message too big",
        "554 5.6.0 Bad content",
        "550 5.7.1 No such user",
        "535 5.7.8 Unknown user",
        "554 Unknown user",
        "The address cannot be used: 550 5.1.1",
    ],
)
def test_any_other_refusal_is_not(refusal):
    assert not is_hard_bounce(refusal)


@pytest.mark.parametrize("step", ["on_rcpt", "on_data"])
def test_a_hard_bounce_names_the_address_as_it_was_given(relay, connect, step):
    setattr(relay, step, lambda _: "550 5.1.1 No such user")
    transport = connect(relay.url())
    for _ in ("a new connection", "a kept one"):
        result = transport.send(message(to="Ann@bücher.example"))
        assert (result.verdict, result.dead_ends) == (Verdict.REJECTED, [("Ann@bücher.example", DeadEnd.HARD_BOUNCE)])


def test_a_refusal_by_policy_suppresses_nobody(relay, connect):
    relay.on_rcpt = lambda _: "554 5.7.1 Relay access denied"
    result = connect(relay.url()).send(message())
    assert (result.verdict, result.dead_ends) == (Verdict.REJECTED, ())


def test_a_refusal_of_the_sender_suppresses_nobody_whatever_its_code(connect):
    with Relay(smtputf8=True) as relay:
        answers = [None, "550 5.1.1 No such user"]
        relay.on_mail = lambda _: answers.pop()
        result = connect(relay.url()).send(message(to="аня@example.com"))
    assert (result.verdict, result.dead_ends) == (Verdict.REJECTED, ())
