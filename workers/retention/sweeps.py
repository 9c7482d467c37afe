"""Deletes old rows of one table. It walks the primary key, so the busy tables need no index on their times."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Model, QuerySet

from task_queue import clock, db

BATCH = 2000


@dataclass(frozen=True)
class Batch:
    deleted: int
    after: str | None  # Where to go on. None at the end.


@dataclass(frozen=True)
class Sweep:
    model: type[Model]
    keep: timedelta | None
    old: Callable[[QuerySet[Any], datetime], QuerySet[Any]]
    # Where keys rise with `created_at`, the walk ends at the first batch that is young throughout.
    is_in_order: bool = False
    # Otherwise it passes every row, unless an index finds the old ones.
    is_indexed: bool = False
    before_deleting: Callable[[list[Any]], object] | None = None
    size: int = BATCH

    def __call__(self, after: str) -> Batch:
        if self.keep is None:
            return Batch(0, None)
        before, rows = clock.now() - self.keep, self.model._default_manager.all()
        rest = rows.filter(pk__gt=after) if after else rows
        rest = self.old(rest, before) if self.is_indexed else rest
        keys = list(rest.order_by("pk").values_list("pk", flat=True)[: self.size])
        batch = rows.filter(pk__in=keys)
        if not keys or (self.is_in_order and not batch.filter(created_at__lt=before).exists()):
            return Batch(0, None)
        with db.watched_transaction():
            # Locked and judged again: a row may be retried, or asked for, at this very moment.
            old = self.old(batch, before).select_for_update(skip_locked=True, of=["self"])
            doomed = list(old.values_list("pk", flat=True))
            if self.before_deleting:
                self.before_deleting(doomed)
            rows.filter(pk__in=doomed).delete()
        return Batch(len(doomed), str(keys[-1]))
