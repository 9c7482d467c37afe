"""Counting an SMS's segments."""

import pytest

from transports.segments import count_segments

CASES = {
    "empty": ("", 1),
    "a full GSM message": ("a" * 160, 1),
    "one more": ("a" * 161, 2),
    "two full parts": ("a" * 306, 2),
    "one more than two parts": ("a" * 307, 3),
    "an escape pair that fits": ("a" * 158 + "€", 1),
    "an escape pair that does not": ("a" * 159 + "€", 2),
    "an escape pair on the border": ("a" * 152 + "€" + "a" * 152, 3),
    "the whole extension table": ("\f^{}\\[~]|€" * 8, 1),
    "accents and Greek that GSM has": ("éÄñ§ΩÇ\r\n" * 20, 1),
    "a backtick, which it lacks": ("a" * 70 + "`", 2),
    "a bare escape": ("a" * 70 + "\x1b", 2),
    "a full UCS-2 message": ("я" * 70, 1),
    "one more in UCS-2": ("я" * 71, 2),
    "two full UCS-2 parts": ("я" * 134, 2),
    "a euro sign in UCS-2": ("я" + "€" * 69, 1),
    "35 emoji": ("🎉" * 35, 1),
    "36 emoji": ("🎉" * 36, 2),
    "a surrogate pair on the border": ("я" * 66 + "🎉" + "я" * 66, 3),
    "a lone surrogate": ("\ud800", 1),
}


@pytest.mark.parametrize(("text", "segments"), CASES.values(), ids=CASES)
def test_counts_segments_as_a_carrier_splits_them(text, segments):
    assert count_segments(text) == segments
