"""Templates and mailings as JSON. The models' own validation does the checking, as it does in the admin."""

import copy
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError as ModelValidationError
from rest_framework import serializers

from mailings.models import Mailing, Template
from mailings.models.template import SOURCE_FIELDS


class StrictSerializer(serializers.Serializer):
    """Refuses unknown fields: a misspelt option must not be dropped in silence."""

    def to_internal_value(self, data: Any) -> Any:
        unknown = sorted(set(data) - set(self.fields)) if isinstance(data, Mapping) else []
        if unknown:
            raise serializers.ValidationError({name[:100]: ["Unknown field."] for name in unknown[:20]})
        return super().to_internal_value(data)


class CleanedModelSerializer(StrictSerializer, serializers.ModelSerializer):
    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        candidate = copy.copy(self.instance) if self.instance else self.Meta.model()  # type: ignore[misc]
        for name, value in attrs.items():
            setattr(candidate, name, value)
        try:
            candidate.clean()
        except ModelValidationError as error:
            raise serializers.ValidationError(error.message_dict) from error
        return attrs


def template_field() -> serializers.PrimaryKeyRelatedField:
    return serializers.PrimaryKeyRelatedField(queryset=Template.objects.all(), pk_field=serializers.UUIDField())


class TemplateSerializer(CleanedModelSerializer):
    class Meta:
        model = Template
        fields = ["id", "created_at", "updated_at", "name", *SOURCE_FIELDS]
        extra_kwargs = {name: {"trim_whitespace": False} for name in SOURCE_FIELDS}


class MailingSerializer(CleanedModelSerializer):
    template = template_field()

    class Meta:
        model = Mailing
        fields = [
            *("id", "created_at", "updated_at", "title", "type_mailing", "status", "is_promo", "priority"),
            *("template", "context", "scheduled_datetime", "repeat_frequency", "time_zone", "execution_datetime"),
            *("note", "last_error", "next_attempt_at"),
        ]
        extra_kwargs = {"time_zone": {"allow_null": True}}

    def validate_status(self, status: str) -> str:
        Mailing.check_client_status(status)
        return status

    def validate_time_zone(self, name: str | None) -> str:
        return name or ""

    def validate_repeat_frequency(self, frequency: str | None) -> str | None:
        return frequency or None
