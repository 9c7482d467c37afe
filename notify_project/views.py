"""The health check."""

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from task_queue import clock


@require_safe
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        clock.now()
    except (DatabaseError, InterfaceError):
        return JsonResponse({"status": "unavailable", "cause": "The database is not answering."}, status=503)
    return JsonResponse({"status": "ok"})
