"""A whole installation of real processes, and the faults that can be dealt to it.

Each fault returns the most repeats that it may cause: one for each connection that it could have caught open.
"""

import signal
import threading
import time
from collections import Counter
from decimal import Decimal

from django.db import connection

from mailings.models import Mailing
from notification_api import inbox
from notification_api.models import InboxMessage, Run
from task_queue import db
from tests.support.auth_api import Drop, Hang, Reply
from tests.support.factories import make_mailing, make_plan, make_template, status_of
from tests.support.relay import DROP, HANG
from tests.support.working import eventually

WORKERS = 2
CONNECTIONS = 4
ALL_CONNECTIONS = WORKERS * CONNECTIONS
LEASE_SECONDS = 2
TIMEOUT_SECONDS = 3
PATIENCE_SECONDS = 600
SMS_PRICE = Decimal("0.05")
BUDGET = 40 * SMS_PRICE


class Chaos:
    def __init__(self, fleet, cluster, relay, gateway, auth, rng):
        self.fleet, self.cluster, self.relay, self.auth, self.rng = fleet, cluster, relay, auth, rng
        self.gateway = gateway
        self.mailings = []
        self.deaths = Counter()
        self.killed_in_hand_over = 0
        self._template = make_template(subject="{{ title }}")
        self._plan = make_plan(("email inbox", "read", 2), "sms")
        self._commands = [("run_worker",)] * WORKERS + [("run_scheduler", "--loop")]
        self._closing = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise)
        fleet.with_faults()
        fleet.env |= auth.env | {
            "EMAIL_URL": relay.url(connections=CONNECTIONS, timeout=TIMEOUT_SECONDS),
            "SMS_URL": gateway.webhook_url(connections=CONNECTIONS, timeout=TIMEOUT_SECONDS, price=SMS_PRICE),
            "AUTH_API_TIMEOUT": str(TIMEOUT_SECONDS),
            "LEASE_SECONDS": str(LEASE_SECONDS),
            "CHUNK_SIZE": "25",
        }

    def __enter__(self):
        self._processes = [self.fleet.start(*command) for command in self._commands]
        self._supervisor.start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._supervisor.join()
        self.fleet.close()

    def _supervise(self):
        """Starts what has died, as systemd would."""
        while not self._closing.wait(0.05):
            for place, process in enumerate(self._processes):
                if process.poll() is not None:
                    self.deaths[self._commands[place][0]] += 1
                    self._processes[place] = self.fleet.start(*self._commands[place])

    def launch(self, category, by_cron=None, **fields):
        if self.rng.random() < 0.5 if by_cron is None else by_cron:
            fields["scheduled_datetime"] = "2020-01-01T00:00:00Z"
        if category == "wave" and len(self.mailings) % 2:
            fields |= {"plan": self._plan, "budget": BUDGET}
        title = f"Mailing {len(self.mailings)}"
        mailing = make_mailing(title=title, template=self._template, context={"user_categories": [category]}, **fields)
        self.mailings.append(mailing)
        return mailing

    def read_some_inboxes(self):
        unread = list(InboxMessage.objects.filter(read_at=None).order_by("-pk").values_list("pk", flat=True)[:200])
        inbox.mark_read(InboxMessage.objects.filter(pk__in=self.rng.sample(unread, len(unread) // 8)))

    def wait_until_done(self, mailings):
        for mailing in mailings:
            eventually(lambda mailing=mailing: status_of(mailing) == "Done", PATIENCE_SECONDS)

    def wait_until_received(self, count):
        """Or until there is nothing left to send."""
        unfinished = Mailing.objects.exclude(status="Done")
        eventually(lambda: len(self.relay.messages) >= count or not unfinished.exists(), PATIENCE_SECONDS)

    def wait_until_listening(self):
        listening = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%%'"
        eventually(lambda: db.value(listening) == WORKERS)

    def _in_mid_flow(self):
        """Starts a mailing, and returns at a random point of the sending."""
        self.wait_until_listening()
        target = len(self.relay.messages) + self.rng.randint(1, 60)
        self.launch("wave")
        self.relay.wait_for(target, PATIENCE_SECONDS)

    def _any_worker(self):
        return self._processes[self.rng.randrange(WORKERS)]

    def kill_worker(self):
        self._in_mid_flow()
        self._kill(self._any_worker())
        return CONNECTIONS

    def _kill(self, process):
        process.kill()
        eventually(lambda: process not in self._processes)

    def kill_worker_in_hand_over(self):
        self._kill_in_hand_over(self._processes, by_cron=False)
        return ALL_CONNECTIONS

    def kill_scheduler_in_hand_over(self):
        self._kill_in_hand_over(self._processes[WORKERS:], by_cron=True)
        return 0

    def _kill_in_hand_over(self, processes, by_cron):
        """A hand-over holds an advisory lock from its first chunk to its commit."""
        self.wait_until_listening()
        mailing = self.launch("wave", by_cron)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not db.rows("SELECT FROM pg_locks WHERE locktype = 'advisory'") and status_of(mailing) == "Pending":
            assert time.monotonic() < deadline
        victims = list(processes)
        for process in victims:
            process.kill()
        self.killed_in_hand_over += not Run.objects.filter(mailing_id=mailing.pk).exists()
        eventually(lambda: not set(victims) & set(self._processes))

    def kill_scheduler_while_gathering(self):
        asked = len(self.auth.requests)
        self.launch("wave", by_cron=True)
        eventually(lambda: any(request.path == "/users/ids" for request in self.auth.requests[asked:]))
        self._kill(self._processes[WORKERS])
        return 0

    def freeze_worker(self):
        self._in_mid_flow()
        worker = self._any_worker()
        worker.send_signal(signal.SIGSTOP)
        try:
            time.sleep(LEASE_SECONDS * (1.2 + self.rng.random()))  # The length of the fault, not a wait for anything.
        finally:
            worker.send_signal(signal.SIGCONT)
        return CONNECTIONS

    def restart_database(self):
        self._in_mid_flow()
        return self._bounce_database(crash=False)

    def crash_database(self):
        self._in_mid_flow()
        return self._bounce_database(crash=True)

    def restart_idle_database(self):
        self.wait_until_done(self.mailings)
        self._bounce_database(crash=False)
        self.launch("wave")
        return 0

    def crash_idle_database(self):
        self.wait_until_done(self.mailings)
        self._bounce_database(crash=True)
        self.launch("wave")
        return 0

    def _bounce_database(self, crash):
        self.wait_until_listening()
        workers = self._processes[:WORKERS]
        connection.close()
        self.cluster.stop(immediate=crash)
        time.sleep(self.rng.random() * 1.5 * LEASE_SECONDS)
        self.cluster.start()
        self.wait_until_listening()
        assert [worker.poll() for worker in workers] == [None] * WORKERS, "workers must outlive the database"
        return ALL_CONNECTIONS

    def relay_drops_connections(self):
        self._in_mid_flow()
        self.relay.drop_connections()
        return ALL_CONNECTIONS

    def relay_goes_away(self):
        self._in_mid_flow()
        self.relay.stop()
        time.sleep(self.rng.random() * 2)
        self.relay.start()
        return ALL_CONNECTIONS

    def relay_takes_bodies_and_drops(self):
        return self._misanswer("on_data", DROP, times=5)

    def relay_takes_bodies_and_hangs(self):
        return self._misanswer("on_data", HANG, times=3)

    def relay_throttles(self):
        self._misanswer("on_rcpt", "450 4.7.0 Slow down", times=40)
        self._misanswer("on_mail", "421 4.7.0 Try again later", times=20, launch=False)
        return 0

    def _misanswer(self, hook, answer, times, launch=True):
        answers, usual = [answer] * times, getattr(self.relay, hook)
        setattr(self.relay, hook, lambda subject: answers.pop() if answers else usual(subject))
        if launch:
            self.launch("wave")
        eventually(lambda: not answers, PATIENCE_SECONDS)
        setattr(self.relay, hook, usual)
        return times

    def kill_workers_during_sms(self):
        self._in_mid_sms()
        for worker in self._processes[:WORKERS]:
            self._kill(worker)
        self.gateway.release()
        return ALL_CONNECTIONS

    def gateway_drops_connections(self):
        self._in_mid_sms()
        self.gateway.stop()
        self.gateway.release()
        time.sleep(self.rng.random() * 2)
        self.gateway.start()
        return 0

    def _in_mid_sms(self):
        """Returns while the gateway withholds its answer to a message that it has taken."""
        self.gateway.hold()
        taken = len(self.gateway.accepted)
        self.launch("wave", plan=self._plan, budget=BUDGET)
        self.gateway.wait_for(taken + 1, PATIENCE_SECONDS)

    def directory_drops_connections(self):
        return self._break_directory(Drop(), times=6)

    def directory_hangs(self):
        return self._break_directory(Hang(), times=2)

    def directory_throttles(self):
        return self._break_directory(Reply(429, headers={"Retry-After": "1"}), times=5)

    def _break_directory(self, fault, times):
        asked = len(self.auth.requests)
        self.auth.script(*[None] * self.rng.randrange(3), *[fault] * times)
        self.launch("wave")
        eventually(lambda: len(self.auth.requests) >= asked + times + 2, PATIENCE_SECONDS)
        return 0

    def directory_goes_away(self):
        self._in_mid_flow()
        self.auth.stop()
        time.sleep(self.rng.random() * 2)
        self.auth.start()
        return 0

    def poisoned_message(self):
        self.wait_until_listening()
        deaths = self.deaths["run_worker"]
        self.wait_until_done([self.launch("poisoned")])
        eventually(lambda: all(process.poll() is None for process in self._processes))
        return CONNECTIONS * (self.deaths["run_worker"] - deaths)


BUSY_FAULTS = [
    Chaos.kill_worker,
    Chaos.kill_worker_in_hand_over,
    Chaos.kill_scheduler_in_hand_over,
    Chaos.kill_scheduler_while_gathering,
    Chaos.freeze_worker,
    Chaos.restart_database,
    Chaos.crash_database,
    Chaos.relay_drops_connections,
    Chaos.relay_goes_away,
    Chaos.relay_takes_bodies_and_drops,
    Chaos.relay_takes_bodies_and_hangs,
    Chaos.relay_throttles,
    Chaos.kill_workers_during_sms,
    Chaos.gateway_drops_connections,
    Chaos.directory_drops_connections,
    Chaos.directory_hangs,
    Chaos.directory_throttles,
    Chaos.directory_goes_away,
    Chaos.poisoned_message,
]
IDLE_FAULTS = [Chaos.restart_idle_database, Chaos.crash_idle_database]
