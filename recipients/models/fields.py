"""A user id as a primary key."""

from typing import Any

from django.db import models


class KeyField(models.CharField):
    """Django gives a varchar key a second index, for LIKE. With the collation C, that is the first one over again."""

    def db_type(self, connection: Any) -> str:
        return f"character varying({self.max_length})"
