"""A day of reminders at a tenth of full size: 100,000 subscribers, 2,000 due, 85% unconfirmed, 10 s a check."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchmarks.figures import Figure
from benchmarks.rig import Rig, require, sql, wait_for
from benchmarks.sending import PROCESSES, make_template
from benchmarks.sink import Sink
from scheduler.models import Reminder

CHECK_SECONDS = 10
AT_ONCE = 200

# The first users expire in three days, and the rest later in the year. Of every 20, 17 are unconfirmed.
SUBSCRIBERS = """
INSERT INTO recipients_contact (id, name, email, email_confirmed, subscription_expires_at, attributes,
    phone, push_tokens, time_zone, language, categories)
SELECT n, 'Анна ' || n, 'user' || n || '@example.com', mod(n, 20) >= 17,
    (now() AT TIME ZONE 'UTC')::date + CASE WHEN n <= %s THEN 3 ELSE 4 + mod(n, 360) END, '{"city": "Бонн"}',
    '', '{}', '', '', '{}'
FROM generate_series(1, %s) AS n
"""


class SlowChecker(BaseHTTPRequestHandler):
    calls = multiprocessing.Value("i", 0)

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        with self.calls.get_lock():
            self.calls.value += 1
        time.sleep(CHECK_SECONDS)
        self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"valid": true}')

    def log_message(self, *arguments: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def checker() -> Iterator[dict[str, str]]:
    SlowChecker.calls.value = 0
    with Server(("127.0.0.1", 0), SlowChecker) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
        process.start()
        try:
            yield {
                "EMAIL_CHECK_URL": f"http://127.0.0.1:{server.server_port}/",
                "EMAIL_CHECK_CONCURRENCY": str(AT_ONCE),
            }
        finally:
            process.kill()
            process.join()


def remind(rig: Rig) -> tuple[float, float]:
    """Seconds from saving the reminder until the confirmed have their message, and until all have."""
    rig.empty()
    due = rig.size(2000)
    sql(SUBSCRIBERS, due, rig.size(100_000))
    confirmed = [number for number in range(1, due + 1) if number % 20 >= 17]
    with checker() as checking, Sink(0, timed=due) as sink, rig.workers(PROCESSES, EMAIL_URL=sink.url(10), **checking):
        started = time.time()
        Reminder.objects.create(name="Benchmark", days_before=[3, 1], template=make_template("days_left"))
        wait_for(lambda: sql("SELECT FROM notification_api_run WHERE status = 'done'"), every=0.2)
        seconds = time.time() - started
        arrivals = sink.verify(due).arrivals
    require(SlowChecker.calls.value == due - len(confirmed), "not every unconfirmed address was checked exactly once")
    return max(arrivals[number] for number in confirmed) - started, seconds


def measure(rig: Rig) -> Iterator[Figure]:
    confirmed, everyone = zip(*(remind(rig) for _ in rig.rounds), strict=True)
    yield Figure("Until every confirmed address has its message", confirmed, "s")
    yield Figure(f"Until all have, with {AT_ONCE} checks at once", everyone, "s", at_most=120)
