"""Ten days in as many cycles: 100,000 emails a day, two days' retention, and the daily clean-up beside each send."""

import statistics
import time
from collections.abc import Iterator

from benchmarks.directory import auth_api
from benchmarks.figures import Figure
from benchmarks.instant_relay import CONNECTIONS
from benchmarks.rig import Rig, require, sql, wait_for
from benchmarks.sending import PROCESSES, is_done, make_mailing, verify_recorded
from benchmarks.sink import Sink
from mailings.models import Mailing
from notification_api.models import Delivery
from scheduler.passes import ask_for_daily_clean_up

CYCLES, KEPT_DAYS = 10, 2
NIGHT_SECONDS = 4
SET_DAY = """
CREATE OR REPLACE FUNCTION queue_now() RETURNS timestamptz LANGUAGE sql STABLE
AS $$SELECT statement_timestamp() + interval '{} days'$$
"""


def set_naptime(value: str) -> None:
    sql(f"ALTER SYSTEM SET autovacuum_naptime = {value}")
    sql("SELECT pg_reload_conf()")


def one_day(users: int) -> tuple[float, float]:
    """Its rate, and the megabytes at its end. Only autovacuum frees space."""
    started = time.perf_counter()
    ask_for_daily_clean_up()
    mailing = make_mailing(type_mailing=Mailing.Type.IMMEDIATE)
    wait_for(lambda: is_done(mailing), every=0.05)
    rate = users / (time.perf_counter() - started)
    verify_recorded(mailing, users)
    wait_for(lambda: not sql("SELECT FROM task_queue_task WHERE finished_at IS NULL"), every=0.2)
    time.sleep(NIGHT_SECONDS)
    return rate, sql("SELECT pg_database_size(current_database())")[0][0] / 1e6


def measure(rig: Rig) -> Iterator[Figure]:
    users, days = rig.size(100_000), []
    rig.empty()
    set_naptime("'3s'")  # A day here is shorter than its usual minute.
    try:
        with (
            auth_api(users) as directory,
            Sink(users) as sink,
            rig.workers(PROCESSES, EMAIL_URL=sink.url(CONNECTIONS), KEEP_DELIVERIES_DAYS=str(KEPT_DAYS), **directory),
        ):
            for day in range(CYCLES):
                sql(SET_DAY.format(day))
                days.append(one_day(users))
                print(f"  (day {day + 1}: {days[-1][0]:,.0f}/s, {days[-1][1]:.0f} MB)", flush=True)
            require(set(sink.count().copies[1 : users + 1]) == {CYCLES}, "not everyone got one message a day")
    finally:
        sql(SET_DAY.format(0))
        set_naptime("DEFAULT")
    require(Delivery.objects.count() == KEPT_DAYS * users, "retention did not keep exactly its days")
    rates, sizes = zip(*days, strict=True)
    early, late = statistics.median(rates[2:6]), statistics.median(rates[6:])
    yield Figure("Rate on days 7 to 10 against days 3 to 6 (one round)", [late / early], "x", at_least=0.85)
    yield Figure(
        "Rate while cleaning against days 1 and 2, with none", [late / statistics.mean(rates[:2])], "x", at_least=0.7
    )
    yield Figure("Size on day 10 against day 6", [sizes[9] / sizes[5]], "x", at_most=1.1)
