"""`run_scheduler` gathers and hands over 1,000,000 and 10,000,000 ids, start-up included."""

from collections.abc import Iterator

from benchmarks.directory import auth_api
from benchmarks.figures import Figure, ratios
from benchmarks.rig import Rig, require, sql
from benchmarks.sending import make_mailing


def hand_over(rig: Rig, users: int) -> tuple[float, float]:
    rig.empty()
    make_mailing(scheduled_datetime="2020-01-01T00:00:00Z")
    with auth_api(users) as directory:
        seconds, peak = rig.timed("run_scheduler", **directory)
    stored = sql("SELECT sum(cardinality(user_ids)) FROM notification_api_chunk")
    require(stored == [(users,)], "the hand-over did not store every id")
    return seconds, peak


def measure(rig: Rig) -> Iterator[Figure]:
    small, large = rig.size(1_000_000), rig.size(10_000_000)
    rounds = [(*hand_over(rig, small), *hand_over(rig, large)) for _ in rig.rounds]
    small_time, small_memory, large_time, large_memory = zip(*rounds, strict=True)
    yield Figure(f"{small:,} ids: time", small_time, "s", at_most=10)
    yield Figure(f"{small:,} ids: peak memory", small_memory, "MB", at_most=200)
    yield Figure(f"{large:,} ids: time", large_time, "s")
    yield Figure(f"{large:,} ids: peak memory", large_memory, "MB", at_most=200)
    yield Figure("Time for ten times the ids", ratios(large_time, small_time), "x", at_most=12)
    yield Figure("Memory for ten times the ids", ratios(large_memory, small_memory), "x", at_most=1.1)
