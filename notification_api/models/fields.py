"""Kinds of column that several tables share."""

from typing import Any

from django.db import models


def money_field(**options: Any) -> models.DecimalField:
    return models.DecimalField(max_digits=20, decimal_places=6, **options)


def loose_key(model: type[models.Model], related_name: str = "+", **options: Any) -> models.ForeignKey:
    """With no database constraint, which would cost a look-up and a shared lock for every message."""
    options = {"db_index": False, **options}
    return models.ForeignKey(model, models.DO_NOTHING, related_name=related_name, db_constraint=False, **options)


def notification_key() -> models.BigIntegerField:
    """Part of unique keys, so it is 0 and not null for a recipient who came in a chunk."""
    return models.BigIntegerField(db_default=0)
