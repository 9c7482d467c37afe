"""Refuses admin addresses that PostgreSQL could not be asked about."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest

View = Callable[[HttpRequest], HttpResponse]


def refuse_nul(next_view: View) -> View:
    """Django's admin passes search terms, filters and ids on unchecked. The REST API checks its own."""

    def view(request: HttpRequest) -> HttpResponse:
        if request.path.startswith("/admin/") and "%00" in request.get_full_path():
            return HttpResponseBadRequest("The address holds a NUL character.", content_type="text/plain")
        return next_view(request)

    return view
