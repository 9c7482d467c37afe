"""A promo to 100,000 and to 1,000,000 recipients, with high-priority messages posted over HTTP meanwhile."""

import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass

import requests

from benchmarks import message
from benchmarks.directory import auth_api
from benchmarks.figures import Figure, percentile, ratios
from benchmarks.instant_relay import CONNECTIONS
from benchmarks.rig import Rig, children_of, peak_megabytes, require, sql, wait_for
from benchmarks.sending import PROCESSES, is_done, make_mailing, verify_recorded
from benchmarks.sink import Sink
from benchmarks.web import web_server
from mailings.models import Mailing
from notification_api import tokens
from notification_api.models import ApiToken

URGENT_EVERY_SECONDS = 0.5
MOST_URGENT = 10_000


@dataclass(frozen=True)
class Promo:
    per_second: float
    megabytes: float
    urgent_milliseconds: list[float]


def post_urgent(url: str, token: str, mailing: Mailing, number: int) -> float:
    chunk = {
        "mailing_id": str(uuid.uuid4()),
        "total_chunk": 1,
        "chunk_id": 1,
        "title": "Urgent",
        "is_promo": False,
        "priority": "high",
        "template": str(mailing.template_id),
        "context": message.CONTEXT,
        "user_ids": [message.user_id(number)],
    }
    posted_at = time.time()
    headers = {"Authorization": f"Bearer {token}"}
    requests.post(f"{url}/api/v1/notifications/", json=chunk, headers=headers, timeout=30).raise_for_status()
    return posted_at


def send_promo(rig: Rig, users: int) -> Promo:
    rig.empty()
    token = tokens.issue(ApiToken(name="Benchmark"))
    with (
        auth_api(users) as directory,
        Sink(users, timed=MOST_URGENT) as sink,
        web_server(rig) as url,
        rig.workers(PROCESSES, EMAIL_URL=sink.url(CONNECTIONS), **directory) as workers,
    ):
        started = time.perf_counter()
        mailing = make_mailing(type_mailing=Mailing.Type.IMMEDIATE, priority="low")
        wait_for(lambda: sql("SELECT FROM notification_api_tally LIMIT 1"))
        posted: dict[int, float] = {}
        while not is_done(mailing):
            number = users + len(posted) + 1
            posted[number] = post_urgent(url, token, mailing, number)
            time.sleep(URGENT_EVERY_SECONDS)
        seconds = time.perf_counter() - started
        require(posted, "the promo was over before an urgent message could be posted: raise --scale")
        wait_for(lambda: len(sink.count().arrivals) == len(posted), 60)
        arrivals = sink.verify(users + len(posted)).arrivals
        verify_recorded(mailing, users)
        megabytes = max(map(peak_megabytes, children_of(workers.pid)))
    delays = [1000 * (arrivals[number] - at) for number, at in posted.items()]
    progress = f"{users / seconds:,.0f}/s, {megabytes:.0f} MB, p99 {percentile(delays, 99):.0f} ms"
    print(f"  (one round of {users:,}: {progress})", flush=True)  # The whole takes a quarter of an hour.
    return Promo(users / seconds, megabytes, delays)


def measure(rig: Rig) -> Iterator[Figure]:
    sizes = rig.size(100_000), rig.size(1_000_000)
    small, large = zip(*([send_promo(rig, size) for size in sizes] for _ in rig.rounds), strict=True)
    rates, memory = [], []
    for size, promos in zip(sizes, (small, large), strict=True):
        rates.append([promo.per_second for promo in promos])
        memory.append([promo.megabytes for promo in promos])
        yield Figure(f"{size:,} recipients: rate", rates[-1], "/s")
        yield Figure(f"{size:,} recipients: peak memory of the larger worker", memory[-1], "MB", at_most=150)
    yield Figure("Rate for ten times the recipients", ratios(rates[1], rates[0]), "x", at_least=0.8)
    yield Figure("Memory for ten times the recipients", ratios(memory[1], memory[0]), "x", at_most=1.1)
    delays = [promo.urgent_milliseconds for promo in large]
    yield Figure("Urgent messages posted during the larger promo", [len(each) for each in delays], "")
    yield Figure("From the POST to the relay, median", [percentile(each, 50) for each in delays], "ms")
    yield Figure("From the POST to the relay, p99", [percentile(each, 99) for each in delays], "ms", at_most=250)
