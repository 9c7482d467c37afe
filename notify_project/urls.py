"""The URL map."""

from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView
from django.views.i18n import set_language
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView
from rest_framework.routers import SimpleRouter

from notification_api import callbacks
from notification_api.admin.look_up import look_up_view
from notification_api.inbox_api import InboxViewSet
from notification_api.views import DeliveryViewSet, NotificationViewSet
from notify_project.views import MetricsView, WorkersHealthView, healthz, not_found

api = SimpleRouter()
api.register("notifications", NotificationViewSet, basename="notification")
api.register("deliveries", DeliveryViewSet, basename="delivery")
api.register("inbox", InboxViewSet, basename="inbox")

handler404 = not_found

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/language/", admin.site.admin_view(set_language), name="set_language"),
    path("admin/look-up/", admin.site.admin_view(look_up_view), name="look_up"),
    path("admin/", admin.site.urls),
    path("api/v1/", include(api.urls)),
    *(path("api/v1/", include(f"{app}.urls")) for app in ("mailings", "events", "scheduler")),
    path("api/schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/docs/", SpectacularSwaggerView.as_view(url_name="api-schema"), name="api-docs"),
    path("callbacks/<channel>/<scheme>/", callbacks.receive),
    path("", include("recipients.urls")),
    path("healthz", healthz),
    path("healthz/workers", WorkersHealthView.as_view()),
    path("metrics", MetricsView.as_view()),
]
