"""Takes one batch of a channel's jobs through the gates, with one look-up of each kind for the whole batch."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal

from django.conf import settings
from django.db.models import F

from notification_api import sql
from notification_api.models import Budget
from recipients import consent, suppression
from recipients.directory import DirectoryError, InvalidProfile
from task_queue import clock, db
from workers import gates, outcomes
from workers.gates import Case, Objection
from workers.jobs import Job
from workers.outcomes import Outcome
from workers.profiles import ProfileSource
from workers.terms import RunTerms

STALE_SECONDS = 10  # A job that passed longer ago than this goes back, to pass the gates again.


class Screening:
    """Afterwards each job is in `passed`, or has an outcome in `stopped`."""

    def __init__(self, channel: str, terms_of: Callable[[int], RunTerms]) -> None:
        self.passed: dict[Job, Case] = {}
        self.stopped: list[Outcome] = []
        self._channel, self._terms_of = channel, terms_of
        self._started = time.monotonic()  # First, so that deadlines worked out from it are never late.
        self._now = clock.now()

    def run(self, jobs: Sequence[Job], lowest_price: Decimal | None, profiles: ProfileSource) -> None:
        jobs = [job for job in jobs if self._is_wanted(job, has_provider=lowest_price is not None)]
        if jobs:
            self._open_cases(jobs, profiles)
        if self.passed:
            self._look_up_wishes()
            self._ask_gates()
        if lowest_price:
            self._skip_unaffordable(lowest_price)
        if settings.PROMO_DAILY_CAP:
            self._apply_cap()  # Last, since it counts what it lets through.

    def _stop(self, job: Job, objection: Objection) -> None:
        pause = (objection.until - self._now).total_seconds() - self._elapsed() if objection.until else 0
        self.stopped.append(Outcome(job, objection.state, objection.reason, objection.detail, pause=pause))
        self.passed.pop(job, None)

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _is_wanted(self, job: Job, has_provider: bool) -> bool:
        """What needs no profile, and so holds while the directory is down."""
        if expires_at := self._terms_of(job.run_pk).expires_at:
            job.expires_at = self._started + (expires_at - self._now).total_seconds()
        if job.receipt or job.reserved is not None:
            self.stopped.append(outcomes.of_interrupted_send(job))
        elif job.expires_at <= time.monotonic():
            self._stop(job, gates.EXPIRED)
        elif not has_provider:
            self._stop(job, Objection("skipped", "no_provider", f"{self._channel.upper()}_URL is not set."))
        else:
            return True
        return False

    def _open_cases(self, jobs: Sequence[Job], source: ProfileSource) -> None:
        try:
            profiles = source.fetch([job.user_id for job in jobs])
        except DirectoryError as error:
            self.stopped += [outcomes.directory_is_down(job, str(error), error.retry_after) for job in jobs]
            return
        self._started, self._now = time.monotonic(), clock.now()  # The directory may have been slow.
        for job in jobs:
            profile = profiles.get(job.user_id)
            if profile is None:
                self._stop(job, Objection("skipped", "unknown_user"))
            elif isinstance(profile, InvalidProfile):
                self._stop(job, Objection("failed", "invalid_profile", profile.problem))
            elif isinstance(addresses := gates.addresses_of(self._channel, profile), Objection):
                self._stop(job, addresses)
            else:
                self.passed[job] = Case(self._terms_of(job.run_pk), self._channel, profile, self._now, addresses)

    def _look_up_wishes(self) -> None:
        promo_users = [job.user_id for job, case in self.passed.items() if case.terms.is_promo]
        opted_out = consent.opted_out(self._channel, promo_users) if promo_users else set()
        addresses = [address for case in self.passed.values() for address in case.addresses]
        suppressed = suppression.suppressed(self._channel, addresses)
        for job, case in self.passed.items():
            case.opted_out, case.suppressed = job.user_id in opted_out, suppressed

    def _ask_gates(self) -> None:
        for job, case in list(self.passed.items()):
            objection = gates.first_objection(case)
            # A push token is long, and lets whoever holds it write to the device.
            job.address = f"{len(case.addresses)} device(s)" if self._channel == "push" else case.addresses[0]
            if objection:
                self._stop(job, objection)
                continue
            good_for = (case.good_until - self._now).total_seconds() if case.good_until else STALE_SECONDS
            job.fresh_until = min(self._started + min(good_for, STALE_SECONDS), job.expires_at)
            job.has_budget = case.terms.has_budget

    def _skip_unaffordable(self, price: Decimal) -> None:
        """In bulk, once a budget is spent. What holds the limit is each sender's own payment."""
        runs = {job.run_pk for job in self.passed if job.has_budget}
        spent = set(Budget.objects.filter(run__in=runs, amount__lt=F("spent") + price).values_list("run", flat=True))
        for job in [job for job in self.passed if job.run_pk in spent]:
            self._stop(job, Objection("skipped", "budget_exceeded"))

    def _apply_cap(self) -> None:
        by_run: dict[int, dict[Job, Case]] = defaultdict(dict)
        for job, case in self.passed.items():
            if case.terms.is_promo:
                by_run[job.run_pk][job] = case
        for run_pk, cases in by_run.items():
            days = {job.user_id: self._now.astimezone(case.zone).date() for job, case in cases.items()}
            params = {"run": run_pk, "user_ids": list(days), "days": list(days.values())}
            allowed = {user_id for (user_id,) in db.rows(sql.COUNT_PROMOS, cap=settings.PROMO_DAILY_CAP, **params)}
            for job in cases:
                if job.user_id not in allowed:
                    self._stop(job, Objection("skipped", "frequency_cap"))
