"""User ids get one spelling, or an error that names the cause."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recipients.user_ids import normalize_user_id, normalize_user_ids

UUID = "0b0e6f0a-7c53-4d0b-9a55-3f1d2c8e9b11"


@pytest.mark.parametrize(
    ("value", "expected"),
    [(42, "42"), (0, "0"), ("007", "007"), (" Ann ", " Ann "), (UUID.upper(), UUID), ("A" * 36,) * 2, ("я" * 128,) * 2],
)
def test_an_id_has_one_spelling(value, expected):
    assert normalize_user_id(value) == expected
    assert normalize_user_ids([value, "x"]) == [expected, "x"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (True, "not a boolean"),
        (1.0, "not a decimal number"),
        (None, "not null"),
        (["1"], "not a list"),
        ("", "empty"),
        ("x" * 129, "at most 128"),
        pytest.param(10**128, "at most 128", id="long-integer"),
        pytest.param(10**5000, "at most 128", id="huge-integer"),
        ("a\0", "NUL"),
        pytest.param("a\ud800", "surrogate", id="surrogate"),
    ],
)
def test_a_bad_id_is_refused_with_its_place_and_cause(value, cause):
    with pytest.raises(ValueError, match=f"at index 2: .*{cause}"):
        normalize_user_ids(["a", 1, value, "b"])


@settings(deadline=None)
@given(st.lists(st.integers() | st.uuids().map(str).map(str.upper) | st.text("aF1- я🙂", min_size=1, max_size=128)))
def test_the_bulk_path_agrees_with_the_single_one(values):
    assert normalize_user_ids(values) == [normalize_user_id(value) for value in values]
