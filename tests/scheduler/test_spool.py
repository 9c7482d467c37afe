from hypothesis import given
from hypothesis import strategies as st

from scheduler.spool import spool


@given(
    pages=st.lists(st.lists(st.text('ab\n"я', min_size=1, max_size=3), max_size=30), max_size=10),
    chunk_size=st.integers(1, 20),
    sort_size=st.integers(1, 40),
)
def test_chunks_hold_each_id_once_and_only_the_last_is_short(pages, chunk_size, sort_size):
    with spool(pages, chunk_size, sort_size) as audience:
        chunks = list(audience.chunks)
    distinct = {user_id for page in pages for user_id in page}
    assert [user_id for chunk in chunks for user_id in chunk] == sorted(distinct)
    assert (audience.recipients, audience.total_chunk) == (len(distinct), len(chunks))
    assert all(len(chunk) == chunk_size for chunk in chunks[:-1])
    assert all(0 < len(chunk) <= chunk_size for chunk in chunks)


def test_parts_longer_than_a_block_are_merged_whole():
    pages = [[str(n) for n in range(start, 5000, 3)] for start in (0, 1, 2, 0)]
    with spool(pages, 700, sort_size=1600) as audience:
        assert sorted(int(user_id) for chunk in audience.chunks for user_id in chunk) == list(range(5000))
