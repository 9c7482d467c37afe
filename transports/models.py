"""What transports keep in the database: captured messages and each provider's health."""

from django.db import models
from django.db.models.functions import Now


class CapturedMessage(models.Model):
    """A message that `capture://` kept instead of sending."""

    # No foreign key: deliveries belong to a higher app.
    delivery_id = models.BigIntegerField(unique=True)
    channel = models.CharField(max_length=32)
    user_id = models.TextField(blank=True)
    to = models.TextField(blank=True)
    subject = models.TextField(blank=True)
    text = models.TextField(blank=True)
    html = models.TextField("HTML", blank=True)
    headers = models.JSONField(default=dict, blank=True)
    created_at = models.DateTimeField(db_default=Now(), db_index=True, editable=False)

    def __str__(self) -> str:
        return f"{self.channel} to {self.to or self.user_id}"


class ProviderHealth(models.Model):
    """A provider that has been broken at some time. One that never was has no row."""

    name = models.TextField(primary_key=True)
    channel = models.CharField(max_length=32)
    broken_since = models.DateTimeField(null=True, blank=True)
    last_error = models.TextField(blank=True)
    last_error_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name_plural = "provider health"

    def __str__(self) -> str:
        return self.name
