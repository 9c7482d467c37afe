"""Accounts for a run's recipients."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Sum

from notification_api import runs
from notification_api.models import Delivery, Run, Tally

FINAL_OUTCOMES = ("sent", "skipped", "failed", "expired", "cancelled")
SAMPLE = 1000


@dataclass(frozen=True)
class Progress:
    recipients: int
    counts: dict[tuple[str, str], int]  # By outcome and reason, the most frequent first.

    @property
    def outcomes(self) -> dict[str, int]:
        final = dict.fromkeys(FINAL_OUTCOMES, 0)
        for (outcome, _), count in self.counts.items():
            final[outcome] += count
        return {"waiting": self.recipients - sum(final.values()), **final}

    @property
    def reasons(self) -> dict[str, int]:
        reasons: Counter[str] = Counter()
        for (_, reason), count in self.counts.items():
            if reason:
                reasons[reason] += count
        return dict(reasons.most_common())


@dataclass(frozen=True)
class Report:
    run: Run
    progress: Progress
    missing_chunks: list[int]
    waiting_for: dict[str, str]
    cost: Decimal


def report(run: Run) -> Report:
    return Report(run, progress_of([run])[0], missing_chunks(run), _waiting_for(run), cost=Decimal(0))


def progress_of(some_runs: Sequence[Run]) -> list[Progress]:
    counts: dict[int, dict[tuple[str, str], int]] = {run.pk: {} for run in some_runs}
    sums = Tally.objects.filter(run__in=counts).values_list("run", "outcome", "reason").annotate(n=Sum("recipients"))
    for run_pk, outcome, reason, count in sums.exclude(n=0).order_by("-n"):
        counts[run_pk][outcome, reason] = count
    return [
        Progress(runs.count_recipients(run) if run.recipients is None else run.recipients, counts[run.pk])
        for run in some_runs
    ]


def missing_chunks(run: Run) -> list[int]:
    if run.status not in (Run.Status.RECEIVING, Run.Status.ABANDONED):
        return []
    arrived = set(run.chunks.values_list("number", flat=True))
    return [number for number in range(1, run.total_chunk + 1) if number not in arrived]


def _waiting_for(run: Run) -> dict[str, str]:
    """Why deliveries wait, each reason with one example of its detail. From the newest only, to stay cheap."""
    if run.finished_at:
        return {}
    newest = run.deliveries.order_by("-id").values_list("state", "reason", "detail")[:SAMPLE]
    unfinished = (Delivery.State.WAITING, Delivery.State.SENDING)
    return {reason: detail for state, reason, detail in newest if reason and state in unfinished}
