"""The REST routes for templates, plans and mailings."""

from typing import Any

from django.db import transaction
from django.db.models import ProtectedError, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from mailings.models import Mailing, MailingConflict, Plan, Template
from mailings.serializers import MailingSerializer, PlanSerializer, TemplateSerializer
from notification_api import runs
from notification_api.serializers import RUN_ID_PARAMETER, RetriedSerializer, requested_run


class TemplateViewSet(viewsets.ModelViewSet):
    """What a message says. Sources are Jinja2, checked on save."""

    queryset = Template.objects.prefetch_related("translations")
    serializer_class = TemplateSerializer

    def perform_destroy(self, instance: Template) -> None:
        try:
            instance.delete()
        except ProtectedError as error:
            raise MailingConflict("This template is in use, so it cannot be deleted.") from error


class PlanViewSet(viewsets.ModelViewSet):
    """Ordered steps of channels. A run keeps the steps that it started with."""

    queryset = Plan.objects.prefetch_related("steps")
    serializer_class = PlanSerializer

    def perform_destroy(self, instance: Plan) -> None:
        try:
            instance.delete()
        except ProtectedError as error:
            raise MailingConflict("This plan is in use, so it cannot be deleted.") from error


class MailingViewSet(viewsets.ModelViewSet):
    """A template, an audience and a time. Nothing is sent until the status is Pending."""

    serializer_class = MailingSerializer

    def get_queryset(self) -> QuerySet[Mailing]:
        writing = self.action in ("update", "partial_update", "destroy")
        return Mailing.objects.select_for_update() if writing else Mailing.objects.all()

    @transaction.atomic
    def update(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        self.get_object().check_editable()
        return super().update(request, *args, **kwargs)

    @transaction.atomic
    def destroy(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if self.get_object().is_running:
            raise MailingConflict("This mailing is being sent, so it cannot be deleted.")
        return super().destroy(request, *args, **kwargs)

    @extend_schema(request=None, parameters=[RUN_ID_PARAMETER], responses=RetriedSerializer)
    @action(detail=True, methods=["post"], url_path="retry-failed")
    def retry_failed(self, request: Request, pk: str) -> Response:
        """Send again to the recipients who failed, and only to them, with the template's latest text."""
        mailing = self.get_object()
        if not mailing.last_run_id:
            raise MailingConflict("This mailing has not been sent, so nobody has failed.")
        return Response({"retried": runs.retry_failed(requested_run(request, mailing.pk))})
