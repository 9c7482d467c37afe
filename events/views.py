"""The REST routes for events and their rules."""

from typing import Any
from urllib.parse import unquote

from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import exceptions, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from events import inner, intake, serializers
from events.fates import fates_of
from events.models.events import Event
from events.models.rules import EventRule
from events.trial import try_event
from notification_api.models.tokens import Scope
from notification_api.paging import CursorPages, filters_of
from notification_api.parsing import JsonParser, TooLarge
from notification_api.viewsets import WrittenViewSet

MAX_BATCH = 10_000


class CloudEventParser(JsonParser):
    media_type = "application/cloudevents+json"


class CloudEventBatchParser(JsonParser):
    media_type = "application/cloudevents-batch+json"


class NewestFirst(CursorPages):
    ordering = "-id"


class EventViewSet(viewsets.GenericViewSet):
    queryset = Event.objects.defer("data")
    serializer_class = serializers.EventSerializer
    pagination_class = NewestFirst
    scopes, read_scopes = (Scope.EVENTS,), (Scope.READ,)
    parser_classes = [JsonParser, CloudEventParser, CloudEventBatchParser]

    @extend_schema(
        request=serializers.NewEventSerializer,
        responses={
            202: serializers.TakenSerializer,
            400: OpenApiResponse(
                description="Nothing was taken. The answer names the field, and its place in a batch."
            ),
            413: OpenApiResponse(description="Too many events."),
        },
    )
    def create(self, request: Request) -> Response:
        """Take one event or a batch, all or none. Sending one again is safe."""
        given = _in_binary_mode(request) if "ce-specversion" in request.headers else request.data
        if isinstance(given, list) and len(given) > MAX_BATCH:
            raise TooLarge(f"The batch has {len(given):,} events; the limit is {MAX_BATCH:,}.")
        events = [_read(each, place) for place, each in enumerate(given)] if isinstance(given, list) else [_read(given)]
        accepted = intake.accept(events)
        return Response({"accepted": accepted, "repeated": len(events) - accepted}, status=202)

    @extend_schema(parameters=[serializers.EventQuery])
    def list(self, request: Request) -> Response:
        """What became of each event, the newest first."""
        events = self.paginate_queryset(self.get_queryset().filter(**filters_of(request, serializers.EventQuery))) or []
        shown = serializers.EventSerializer(events, many=True, context={"fates": fates_of(events)})
        return self.get_paginated_response(shown.data)


class EventRuleViewSet(WrittenViewSet):
    """A change takes hold with the next event."""

    queryset = EventRule.objects.prefetch_related("condition_rows")
    serializer_class = serializers.EventRuleSerializer
    scopes = (Scope.SEND,)

    @extend_schema(request=serializers.NewEventSerializer, responses=serializers.TrialSerializer)
    @action(detail=False, methods=["post"], url_path="try")
    def try_sample(self, request: Request) -> Response:
        """Which rules a sample event matches, why the others do not, and the messages. Nothing is stored or sent."""
        return Response(serializers.TrialSerializer(try_event(_read(request.data))).data)


def _in_binary_mode(request: Request) -> dict[str, Any]:
    """A CloudEvent whose attributes are headers, and whose body is its data."""
    headers = {name: request.headers.get(f"ce-{name}") for name in inner.CLOUD_EVENT_ATTRIBUTES}
    return {name: unquote(value) for name, value in headers.items() if value is not None} | {"data": request.data}


def _read(given: Any, place: int | None = None) -> inner.InnerEvent:
    try:
        return inner.parse(given)
    except inner.BadEvent as error:
        problem: dict[str, Any] = {error.field: [error.problem]}
        raise exceptions.ValidationError(problem if place is None else {str(place): problem}) from None
