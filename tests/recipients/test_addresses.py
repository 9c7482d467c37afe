"""Address syntax checks."""

import pytest
from email_validator import validate_email
from hypothesis import given, settings
from hypothesis import strategies as st

from recipients.addresses import clean_email, clean_phone


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (" Ann@Example.COM\n", "Ann@example.com"),
        ("o'neil+tag@mail.example.org",) * 2,
        ("a@shop.test",) * 2,
        ("a=b@shop.example",) * 2,
        ("анна@ПРИМЕР.рф", "анна@пример.рф"),
        ("用户@例子.test",) * 2,
    ],
)
def test_a_good_address_keeps_all_but_the_case_of_its_domain(value, expected):
    assert clean_email(value) == expected


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("", "@-sign"),
        ("ann", "@-sign"),
        ("ann@example", "period"),
        ("a..b@example.com", "two periods"),
        ("a@-example.com", "hyphen"),
        ("a@example.invalid", "reserved"),
        ("a@example.com\r\nBcc: x@example.com", "invalid characters"),
        ("Ann <a@example.com>", "display name"),
        ("a\0@example.com", "NUL"),
        pytest.param("a\ud800@example.com", "surrogate", id="surrogate"),
        ("a" * 250 + "@example.com", "longer than 254"),
        ("a@" + "b" * 64 + ".com", "too many"),
    ],
)
def test_a_bad_address_is_refused_with_the_cause(value, cause):
    with pytest.raises(ValueError, match=cause):
        clean_email(value)


@settings(deadline=None, max_examples=500)
@given(st.text("aZ1.+'_", max_size=5), st.text("aZ1.-_", max_size=6), st.sampled_from(["com", "c0", "LOCAL", "test"]))
def test_the_quick_path_agrees_with_the_full_validator(local, host, top):
    def outcome(check):
        try:
            return check(f"{local}@{host}.{top}")
        except ValueError:
            return None

    expected = outcome(
        lambda email: validate_email(email, check_deliverability=False, test_environment=True).normalized
    )
    assert outcome(clean_email) == expected


@pytest.mark.parametrize(
    "value",
    [
        "+4915112345678",
        " +49 (151) 123-456.78\n",
        "0049 151/12345678",
        "+49 (0) 151 12345678",
        "(+49) (0)151 12345678",
        "TEL:+49-151-12345678",
        "\u202a+49\u00a0151\u2011123\u201345678\u202c",
        "＋４９ １５１ １２３４５６７８",
        "+٤٩١٥١١٢٣٤٥٦٧٨",
    ],
)
def test_common_spellings_of_a_phone_number_give_e164(value):
    assert clean_phone(value) == "+4915112345678"


def test_an_italian_number_keeps_its_zero():
    assert clean_phone("+39 (0)6 1234567") == "+39061234567"


@pytest.mark.parametrize(
    "value", ["", "0151 12345678", "4155551234", "+0151123456", "+49151", "+" + "1" * 16, "+14155551234 x5", "+49\0"]
)
def test_a_phone_number_that_would_need_a_guess_is_refused(value):
    with pytest.raises(ValueError, match="country code"):
        clean_phone(value)


def test_an_overlong_phone_number_is_refused():
    with pytest.raises(ValueError, match="longer than"):
        clean_phone("(" * 1000)
