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


def test_a_phone_number_loses_its_punctuation():
    assert clean_phone("+49 (151) 123-456.78") == "+4915112345678"
