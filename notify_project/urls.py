"""The URL map."""

from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView
from rest_framework.routers import SimpleRouter

from mailings.views import MailingViewSet, TemplateViewSet
from notification_api.views import DeliveryViewSet, NotificationViewSet
from notify_project.views import healthz

api = SimpleRouter()
api.register("templates", TemplateViewSet, basename="template")
api.register("mailings", MailingViewSet, basename="mailing")
api.register("notifications", NotificationViewSet, basename="notification")
api.register("deliveries", DeliveryViewSet, basename="delivery")

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("api/v1/", include(api.urls)),
    path("api/schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/docs/", SpectacularSwaggerView.as_view(url_name="api-schema"), name="api-docs"),
    path("healthz", healthz),
]
