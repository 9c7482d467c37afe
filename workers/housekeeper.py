"""A worker's small duties: reading the switches, finishing runs, and telling others how it is doing."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence

from django.conf import settings

from notification_api import inbox, runs, steering
from task_queue import db
from task_queue.heartbeats import Pulse
from task_queue.timings import Timings
from transports import health, hold
from workers import sql
from workers.lane import Lane
from workers.recorder import Recorder

REPORT_SECONDS = 5
SWITCH_POLL_SECONDS = 0.5  # Whatever POLL_SECONDS is, a pause takes hold within two seconds.


class Housekeeper:
    def __init__(
        self,
        lanes: Mapping[str, Lane],
        recorder: Recorder,
        timings: Timings,
        pulses: Sequence[Pulse],
        on_nudge: Callable[[], None],
        stopping: threading.Event,
    ) -> None:
        self._lanes, self._recorder, self._timings, self._pulses = lanes, recorder, timings, pulses
        self._on_nudge, self._stopping = on_nudge, stopping
        self._breakers = [breaker for lane in lanes.values() for breaker in lane.breakers]
        self._report_at = 0.0
        self._woken = threading.Event()
        self.knows_switches = threading.Event()  # Nothing may be claimed before this.

    def wake(self) -> None:
        self._woken.set()

    def step(self) -> None:
        self._woken.clear()
        self._read_switches()
        if steering.tidy():
            self.wake()
            self._on_nudge()
        self._settle()
        if time.monotonic() >= self._report_at:
            self._report_at = time.monotonic() + min(REPORT_SECONDS, settings.LEASE_SECONDS / 3)
            self._report()
        self._stopping.wait(0.05)
        if not self._stopping.is_set():
            self._woken.wait(min(settings.POLL_SECONDS, SWITCH_POLL_SECONDS))

    def finish(self) -> None:
        self._settle()
        self._report()
        for pulse in self._pulses:
            pulse.stop()

    def _read_switches(self) -> None:
        if not self.knows_switches.is_set():
            health.register(breaker.provider for breaker in self._breakers if breaker.provider is not inbox.PROVIDER)
        revisions, is_held, paused = dict(db.rows(sql.REVISIONS)), bool(hold.current()), health.paused_names()
        for lane in self._lanes.values():
            was_held, lane.is_held, lane.revisions = lane.is_held, is_held, revisions
            if is_held:
                self._recorder.release(lane.outbox.take_all())
            elif was_held:
                lane.on_room()
            for breaker in lane.breakers:
                if breaker.is_paused != (breaker.provider.name in paused):
                    breaker.is_paused = not breaker.is_paused
                    self._recorder.record(lane.offer([]))
                    lane.on_room()
        self.knows_switches.set()

    def _settle(self) -> None:
        for breaker in self._breakers:
            breaker.publish()
        runs.finish_complete()

    def _report(self) -> None:
        for pulse in self._pulses:
            pulse.beat()
        runs.fold_other_tallies()
        self._timings.save()
