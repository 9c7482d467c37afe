"""One worker process: starts its threads, and stops them in an order that loses nothing."""

import functools
import logging
import threading
import time
from collections.abc import Callable

from django.conf import settings
from django.db import connection

from mailings.sql import LOOK_UPS
from notification_api import cascades, inbox, runs, steering
from notification_api.models import Delivery
from notification_api.sql import DELIVERIES
from task_queue import clock, db, leases, wakeup
from task_queue.heartbeats import Pulse
from task_queue.models import Rank
from task_queue.runner import TaskRunner
from transports import health
from transports.providers import providers
from workers import sql
from workers.checker import Checker
from workers.dispatcher import Dispatcher
from workers.fetcher import Fetcher
from workers.lane import Lane
from workers.preparer import Preparer
from workers.recorder import Recorder
from workers.sender import start_senders

logger = logging.getLogger(__name__)

TASK_THREADS = 3
PREPARER_RANKS = (Rank.LOW, Rank.LOW, Rank.HIGH)  # One thread each, taking batches at least this urgent.
TASK_GRACE_SECONDS = 15
LOOK_UP_GRACE_SECONDS = 2
DATABASE_GRACE_SECONDS = 10
FOLD_SECONDS = 5
PAUSE_POLL_SECONDS = 0.5  # Whatever POLL_SECONDS is, a pause takes hold within two seconds.


class Worker:
    def __init__(self) -> None:
        self._stopping = threading.Event()  # Take no more work.
        self._stopped = threading.Event()  # Nothing is in flight: the threads that record and renew may go too.
        self._dispatch = threading.Event()
        self._tidy = threading.Event()
        self._nudged = threading.Event()
        self._knows_pauses = threading.Event()
        self._fold_at = 0.0
        configured = {**providers(), "inbox": [inbox.PROVIDER]}
        self._lanes = {channel: Lane(channel, found, self._on_room) for channel, found in configured.items()}
        self._breakers = [breaker for lane in self._lanes.values() for breaker in lane.breakers]
        self._leases = leases.LeaseKeeper(Delivery._meta.db_table, Delivery.State.SENDING, DELIVERIES)
        self._recorder = Recorder(self._leases, self._lanes, self._nudged.set)
        self._preparer = Preparer(self._recorder)
        self._checker = Checker(self._lanes["email"], self._leases, self._stopping)
        self._dispatcher = Dispatcher(
            self._lanes, self._leases, self._preparer, self._recorder, self._checker, self._dispatch
        )
        self._tasks = TaskRunner(self._stopping)
        self._fetcher = Fetcher(self._stopping)

    def run(self, should_stop: Callable[[], bool], drain: bool = False) -> None:
        """Work until `should_stop` says so or, with `drain`, until nothing is due or in flight."""
        self._heartbeat = Pulse("worker", from_cron=drain)
        self._start()
        try:
            while not should_stop() and not (drain and self._is_drained()):
                time.sleep(min(settings.POLL_SECONDS, 0.1))
        finally:
            self._stop()

    def _start(self) -> None:
        listener = wakeup.Listener(
            {wakeup.TASKS: self._tasks.wake, DELIVERIES: self._dispatch.set, LOOK_UPS: self._fetcher.wake}
        )
        tend_leases = functools.partial(leases.tend, [self._leases, self._tasks.leases], self._stopped)
        self._support_threads = [
            db.start_thread("recorder", self._recorder.step, self._stopped),
            db.start_thread("verdicts", self._checker.keep_answers, self._stopped),
            db.start_thread("fetcher", self._fetcher.step, self._stopped),
            db.start_thread("leases", tend_leases, self._stopped),
            db.start_thread("listener", listener.step, self._stopping),
            db.start_thread("housekeeper", self._keep_house, self._stopping),
            db.start_thread("cascades", self._advance_cascades, self._stopping),
        ]
        self._sender_threads = [
            thread
            for lane in self._lanes.values()
            for breaker in lane.breakers
            for thread in start_senders(lane, breaker, self._recorder, self._stopping)
        ]
        self._preparer_threads = [
            db.start_thread("preparer", functools.partial(self._preparer.step, rank), self._stopping)
            for rank in PREPARER_RANKS
        ]
        self._checker_thread = db.start_thread("checker", self._checker.begin_calls, self._stopping)
        self._dispatcher_thread = db.start_thread("dispatcher", self._dispatch_once, self._stopping)
        self._task_threads = self._tasks.start(TASK_THREADS)

    def _on_room(self) -> None:
        self._dispatch.set()
        self._tidy.set()

    def _dispatch_once(self) -> None:
        if self._knows_pauses.wait(0.1):
            self._dispatcher.step()

    def _advance_cascades(self) -> None:
        self._nudged.clear()
        taken = cascades.advance_nudged()
        if taken:
            self._tidy.set()
        if taken < cascades.BATCH:
            self._stopping.wait(0.02)  # Lets nudges gather into a batch.
            if not self._stopping.is_set():
                self._nudged.wait(settings.POLL_SECONDS)

    def _read_pauses(self) -> None:
        if not self._knows_pauses.is_set():
            health.register(breaker.provider for breaker in self._breakers if breaker.provider is not inbox.PROVIDER)
        revisions = dict(db.rows(sql.REVISIONS))
        for lane in self._lanes.values():
            lane.revisions = revisions
        paused = health.paused_names()
        for breaker in self._breakers:
            if breaker.is_paused != (breaker.provider.name in paused):
                breaker.is_paused = not breaker.is_paused
                self._recorder.record(self._lanes[breaker.provider.channel].offer([]))
                self._dispatch.set()
        self._knows_pauses.set()

    def _keep_house(self) -> None:
        self._tidy.clear()
        self._read_pauses()
        if steering.tidy():
            self._tidy.set()
            self._nudged.set()
        self._settle()
        if time.monotonic() >= self._fold_at:
            self._fold_at = time.monotonic() + FOLD_SECONDS
            runs.fold_open_tallies()
            self._heartbeat.beat()
        self._stopping.wait(0.05)
        if not self._stopping.is_set():
            self._tidy.wait(min(settings.POLL_SECONDS, PAUSE_POLL_SECONDS))

    def _settle(self) -> None:
        for breaker in self._breakers:
            breaker.publish()
        runs.finish_complete()

    def _is_drained(self) -> bool:
        calls_ended = self._checker.ended  # First: a call that ends meanwhile makes its delivery due.
        try:
            return not self._dispatcher.anything_left() and self._checker.begun == calls_ended
        except db.DATABASE_AWAY as error:
            db.recover(error)
            return False

    def _stop(self) -> None:
        """Waits for what is in flight, unless the database is gone: then the leases run out by themselves."""
        self._stopping.set()
        logger.info("Stopping: finishing what is in flight")
        finisher = threading.Thread(target=self._finish, daemon=True)
        finisher.start()
        answered_at = time.monotonic()
        while time.monotonic() - answered_at < min(settings.LEASE_SECONDS, DATABASE_GRACE_SECONDS):
            finisher.join(db.RECONNECT_SECONDS)
            if not finisher.is_alive():
                return
            try:
                clock.now()
                answered_at = time.monotonic()
            except db.DATABASE_AWAY as error:
                db.recover(error)
        logger.warning("Stopped without the database. What was in flight will be rescued, and may be repeated")

    def _finish(self) -> None:
        self._on_room()
        self._nudged.set()
        self._tasks.wake()
        self._dispatcher_thread.join()
        for lane in self._lanes.values():  # Now, so that other workers need not wait for a slow relay's last answer.
            self._recorder.release(lane.outbox.take_all())
        for thread in self._sender_threads:
            thread.join()
        _join_within(1, [*self._preparer_threads, self._checker_thread])
        self._checker.wait_for_calls()
        self._fetcher.wait_for_calls(LOOK_UP_GRACE_SECONDS)
        _join_within(TASK_GRACE_SECONDS, self._task_threads)
        try:
            self._leases.release_all()
            self._tasks.leases.release_all()
            self._settle()
            self._heartbeat.stop()
        except db.DATABASE_AWAY as error:
            db.recover(error)
        connection.close()
        self._stopped.set()
        self._fetcher.wake()
        _join_within(2, self._support_threads)


def _join_within(seconds: float, threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
