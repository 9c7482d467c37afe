"""The routes that ops watch."""

from typing import Any

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from django.views.defaults import page_not_found
from prometheus_client import generate_latest
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from notification_api.models.tokens import Scope
from notify_project.metrics import ROLES, Metrics
from task_queue import clock
from task_queue.heartbeats import life_of
from transports import hold


@require_safe
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        clock.now()
    except (DatabaseError, InterfaceError):
        return JsonResponse({"status": "unavailable", "cause": "The database is not answering."}, status=503)
    return JsonResponse({"status": "ok"})


class _AnyAccept(BaseContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class _Watched(APIView):
    schema = None
    scopes = (Scope.METRICS,)
    content_negotiation_class = _AnyAccept


class MetricsView(_Watched):
    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(generate_latest(Metrics()), content_type="text/plain; version=0.0.4; charset=utf-8")


class WorkersHealthView(_Watched):
    def get(self, request: Request) -> Response:
        lives = {role: life_of(role) for role in ROLES}
        silent = [role for role, life in lives.items() if not life.alive]
        verdict = (
            {"status": "unavailable", "cause": f"No {' or '.join(silent)} is alive."} if silent else {"status": "ok"}
        )
        facts = {role: {"alive": life.alive, "last_seen_at": life.last_at} for role, life in lives.items()}
        return Response({**verdict, **facts, "sending_held": bool(hold.current())}, status=503 if silent else 200)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": "There is no such route. /api/schema/ lists them."}, status=404)
    return page_not_found(request, exception)
