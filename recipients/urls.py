"""The routes for contacts, consent and suppression, with their full paths."""

from django.urls import path, re_path
from rest_framework.routers import SimpleRouter

from recipients import links
from recipients.unsubscribe_page import unsubscribe
from recipients.views.consent import ConsentView, SuppressionViewSet
from recipients.views.contacts import ContactViewSet

_api = SimpleRouter()
_api.register("api/v1/contacts", ContactViewSet, basename="contact")
_api.register("api/v1/suppressions", SuppressionViewSet, basename="suppression")

urlpatterns = [
    # Takes any ending, so that a mangled link is never redirected to add a slash.
    path(f"{links.PATH}<path:token>", unsubscribe, name="unsubscribe"),
    # Unlike <path:…>, this takes an id with a line break too.
    re_path(r"^api/v1/consent/(?P<user_id>[\s\S]+)/\Z", ConsentView.as_view(), name="consent"),
    *_api.urls,
]
