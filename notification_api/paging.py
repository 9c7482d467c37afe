"""Pages the REST API's lists."""

from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import exceptions, pagination
from rest_framework.request import Request


class CursorPages(pagination.CursorPagination):
    ordering = "-created_at"
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (ValueError, ValidationError, exceptions.NotFound) as error:
            raise exceptions.ValidationError({"cursor": ["Not a cursor from this list."]}) from error


class CursorPagesById(CursorPages):
    ordering = "id"
